"""Plans against real REST services, whose answers break their own documents."""

import base64
import subprocess
import sys

import pytest

from tests.support import rest_services
from tests.support.gateway import gateway

pytestmark = [pytest.mark.system, pytest.mark.anyio]

READ = {"effect": "read"}


def write(after, ensure, **more):
    return {"effect": "write", "after": after, "ensure": ensure, "settle": 2, "approval": []} | more


def configure(world, service, **tools):
    world.configuration["agents"] = {"api": service.agent(**tools) | {"trusted": True}}
    world.configuration["roles"]["customer"].append("api:*")


async def test_gitea_takes_slashes_in_paths_and_files_in_forms(world):
    repo = "owner=args.owner, repo=args.repo"
    plan = f"""
at = {{"owner": "operator", "repo": "notes"}}
api.repoCreateBranch(new_branch_name="feature/a", **at)
content = "{base64.b64encode(b"hello").decode()}"
api.repoCreateFile(filepath="docs/é #1?.txt", branch="feature/a", content=content, **at)
issue = api.issueCreateIssue(title="First", **at)
file = {{"filename": "a.txt", "text": "12345"}}
api.issueCreateIssueAttachment(index=issue.number, attachment=file, **at)
text = api.repoGetRawFile(filepath="docs/é #1?.txt", ref="feature/a", **at)
folder = api.repoGetContents(filepath="docs", ref="feature/a", **at)
answer(f"{{text}} {{len(issue.assignees or [])}} {{folder[0].name}}")
"""
    with rest_services.gitea() as gitea:
        gitea.request("POST", "/user/repos", json={"name": "notes", "auto_init": True})
        gitea.url = gitea.url.removesuffix("/api/v1")
        reads = "repoGetBranch repoGetContents repoGetRawFile issueGetIssue"
        configure(
            world,
            gitea,
            **dict.fromkeys(reads.split(), READ),
            repoCreateBranch=write(
                f"attempt(api.repoGetBranch({repo}, branch=args.new_branch_name))", "after != None"
            ),
            repoCreateFile=write(
                f"attempt(api.repoGetContents({repo}, filepath=args.filepath, ref=args.branch))",
                "after != None and after.content == args.content",
            ),
            issueCreateIssue=write(
                f"api.issueGetIssue({repo}, index=result.number)", "after.title == args.title"
            ),
            issueCreateIssueAttachment=write(
                f"api.issueGetIssue({repo}, index=args.index)",
                "any(a.name == args.attachment.filename and a.size == 5 for a in after.assets)",
            ),
        )
        async with world.serving() as ann, gateway(ann) as agent:
            run = await ann.run(plan)
            assert (run["outcome"], run["answer"]) == ("VERIFIED_SUCCESS", "hello 0 é #1?.txt")
            issue = await agent.ok("api__issueGetIssue", owner="operator", repo="notes", index=1)
            assert issue.structured_content["assignees"] is None


async def test_kinto_takes_a_free_form_body_and_hides_what_is_absent_behind_403(world):
    plan = 'api.update_bucket(id="b", data={"any": {"thing": [1]}})\nanswer("Saved.")'
    with rest_services.kinto() as kinto:
        configure(
            world,
            kinto,
            get_bucket=READ | {"absent": [403, 404]},
            update_bucket=write(
                "attempt(api.get_bucket(id=args.id))",
                "after != None and after.data.any == args.data.any",
                undo="api.delete_bucket(id=args.id) if call.status == 201 else None",
            ),
            delete_bucket=write("attempt(api.get_bucket(id=args.id))", "after == None"),
        )
        async with world.serving() as ann:
            run = await ann.run(plan)
            assert run["outcome"] == "VERIFIED_SUCCESS"
            undo = await ann.settled(await ann.json("POST", f"/v1/runs/{run['id']}/undo"))
            assert undo["outcome"] == "VERIFIED_SUCCESS"
        assert kinto.request("GET", "/buckets").json() == {"data": []}


async def test_mailpit_answers_a_write_with_plain_text(world):
    plan = (
        'api.SetTagsParams(IDs=[api.GetMessagesParams().messages[0].ID], Tags=["a"])\nanswer("Ok.")'
    )
    with rest_services.mailpit() as mailpit:
        mail = {"From": {"Email": "a@example.com"}, "To": [{"Email": "b@example.com"}]}
        mailpit.request("POST", "/api/v1/send", json=mail).raise_for_status()
        tagged = write("api.GetMessageParams(ID=args.IDs[0])", "after.Tags == args.Tags")
        configure(
            world, mailpit, GetMessagesParams=READ, GetMessageParams=READ, SetTagsParams=tagged
        )
        async with world.serving() as ann:
            assert (await ann.run(plan))["outcome"] == "VERIFIED_SUCCESS"


LIST_ALL = """
import sys
from sayso.agents.openapi.catalog import catalog_of
from sayso.contracts.configuration import Agent

catalog = catalog_of(open(sys.argv[1], "rb").read(), Agent(url="http://127.0.0.1:1", tools={}))
peak = open("/proc/self/status").read().split("VmHWM:")[1]
print(len(catalog.tools), len(catalog.left_out), peak)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="It reads the peak memory from /proc.")
def test_githubs_whole_document_loads_in_little_memory():
    command = [sys.executable, "-c", LIST_ALL, rest_services.github_document()]
    tools, left_out, kilobytes = map(int, subprocess.check_output(command).split()[:3])
    assert tools > 1000
    assert left_out <= 1  # Release assets are uploaded to another host.
    assert kilobytes < 300_000
