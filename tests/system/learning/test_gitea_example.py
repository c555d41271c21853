"""examples/gitea, against a real Gitea."""

import pytest

from sayso.authoring.check.contract_check import check_contracts
from sayso.config.settings import Settings
from sayso.contracts.roles import User
from tests.support import rest_services
from tests.support.gateway import decide, gateway, run_of, text_of
from tests.support.reference_servers import EXAMPLES

pytestmark = [pytest.mark.system, pytest.mark.anyio, pytest.mark.timeout(600)]

FOLDER = EXAMPLES / "gitea"


@pytest.fixture(scope="module")
def server():
    with rest_services.gitea() as gitea:
        yield gitea


@pytest.fixture
def sandbox(server, world, monkeypatch):
    """Lists a part of a new repository, without Sayso."""
    monkeypatch.setenv("GITEA_URL", server.url.removesuffix("/api/v1"))
    monkeypatch.setenv("GITEA_TOKEN", server.token)
    world.settings = Settings(data_dir=world.settings.data_dir, config=FOLDER / "sayso.yaml")
    server.request("POST", "/user/repos", json={"name": "sandbox"}).raise_for_status()
    yield lambda part: server.request("GET", f"/repos/operator/sandbox/{part}").json()
    server.request("DELETE", "/repos/operator/sandbox")


async def approved(person, plan, intent, **more):
    run = await person.run(plan, intent, **more)
    while run["waiting"] and run["waiting"]["kind"] == "approval":
        run = await person.decide(run)
    return run


async def test_a_plan_is_verified_and_undone(sandbox, world):
    report = await check_contracts(FOLDER / "sayso.yaml", 60)
    assert report.findings == () and all(write.verifiable for write in report.writes)
    async with world.serving("maintainer") as ann:
        run = await approved(ann, (FOLDER / "report.plan").read_text(), "report the blank menu")
        assert (run["outcome"], run["answer"][:15]) == ("VERIFIED_SUCCESS", "Opened issue 1.")
        (issue,) = sandbox("issues")
        assert (issue["title"], issue["labels"][0]["name"]) == (
            "The café's menu is blank",
            "urgent",
        )

        undone = await approved(ann, None, "undo", conversation_id=run["conversation_id"])
        assert undone["outcome"] == "VERIFIED_SUCCESS"
        assert (sandbox("issues?state=all"), sandbox("labels")) == ([], [])


async def test_an_agents_write_is_approved_verified_and_undone(sandbox, server, world):
    server.request("POST", "/repos/operator/sandbox/issues", json={"title": "Old"})
    maintainer = User(id="ann", roles=("maintainer",))
    async with world.serving("maintainer") as ann, gateway(ann, maintainer) as agent:
        change = {"owner": "operator", "repo": "sandbox", "index": 1, "title": "New"}
        waiting = await agent.error("NOT DONE", "git__issueEditIssue", **change, state="closed")
        assert sandbox("issues/1")["state"] == "open"
        await decide(ann, waiting)
        done = await agent.outcome(waiting)
        assert run_of(done)["outcome"] == "VERIFIED_SUCCESS", text_of(done)
        assert [sandbox("issues/1")[key] for key in ("title", "state")] == ["New", "closed"]

        run = await ann.settled(await ann.json("POST", f"/v1/runs/{run_of(done)['id']}/undo"))
        while run["waiting"] and run["waiting"]["kind"] == "approval":
            run = await ann.decide(run)
        assert run["outcome"] == "VERIFIED_SUCCESS"
        assert [sandbox("issues/1")[key] for key in ("title", "state")] == ["Old", "open"]
