"""From a desktop client's file with two real servers to approved writes, as a new user would."""

import asyncio
import base64
import json
import os
import re
import signal
import subprocess
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import httpx2
import pytest
from filelock import FileLock
from mcp import Client, StdioServerParameters

from tests.cli.conftest import SCRIPT
from tests.support import reference_servers

pytestmark = [pytest.mark.anyio, pytest.mark.slow, pytest.mark.sqlite, pytest.mark.timeout(300)]

NOTE = "Write to maria.garcia@example.com, at 12 Elm Street, Springfield.\n"


@pytest.fixture
def home(tmp_path):
    home = tmp_path / "ann's home"
    (home / "project").mkdir(parents=True)
    (home / ".gitconfig").write_text("[user]\nname = Ann\nemail = ann@example.com\n")
    (home / "project/Maria Garcia.md").write_text(NOTE)
    for command in ["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]:
        git(home, *command)
    yield home
    with suppress(FileNotFoundError):
        stop_server(home)


def git(home, *command):
    environment = os.environ | {"HOME": str(home)}
    return subprocess.check_output(
        ["git", *command], cwd=home / "project", env=environment, text=True
    )


def data_folder(home):
    return next(home.rglob("master.key"), home / "none/none").parent


def stop_server(home):
    folder = data_folder(home)
    os.kill(json.loads((folder / "server.json").read_text())["pid"], signal.SIGTERM)
    FileLock(folder / "sayso.db.lock", timeout=60).acquire().lock.release()


def terminal(home, command):
    programs = reference_servers.filesystem(), reference_servers.git(), Path(SCRIPT).parent
    path = os.pathsep.join([*map(str, programs), os.environ["PATH"]])
    environment = {"HOME": str(home), "LOGNAME": "ann", "PATH": path}
    done = subprocess.run(
        command, shell=True, cwd=home, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


def desktop_client(entry, mode):
    """It has no useful PATH or working folder."""
    server = StdioServerParameters(**entry | {"env": entry["env"] | {"PATH": "/nowhere"}}, cwd="/")
    return Client(server, mode=mode)


@asynccontextmanager
async def browser(link):
    url, _, code = link.strip().partition("/#/sign-in/")
    async with httpx2.AsyncClient(base_url=url, timeout=60) as http:
        session = (await http.post("/v1/session", json={"code": code})).raise_for_status().json()
        http.headers["X-CSRF-Token"] = session["csrf_token"]
        yield http


async def read(agent, tool, **arguments):
    result = await agent.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return result.content[0].text


async def write(agent, person, tool, **arguments):
    waiting = await agent.call_tool(tool, arguments)
    about = waiting.meta["sayso/run"]
    assert waiting.is_error and about["link"].startswith(str(person.base_url))
    run = (await person.get(f"/v1/runs/{about['id']}")).json()
    decision = {"action": "approve", "digest": run["waiting"]["digest"]}
    (await person.post(f"/v1/runs/{about['id']}/decision", json=decision)).raise_for_status()
    await person.get(f"/v1/runs/{about['id']}", params={"wait": 50})
    await read(agent, "sayso__wait", run_id=about["id"])


async def test_three_commands_lead_to_approved_writes(home):
    project = home / "project"
    servers = {
        "files": {"command": "mcp-server-filesystem", "args": [str(project)]},
        "git": {"command": "mcp-server-git", "args": ["--repository", "project"]},
    }
    (file := home / "client.json").write_text(text := json.dumps({"mcpServers": servers}))
    wrapped = terminal(home, "sayso wrap client.json")
    entry = json.loads(wrapped.stdout)["mcpServers"]["sayso"]
    assert file.read_text() == text and not data_folder(home).is_relative_to(project)

    async def second_client():
        async with desktop_client(entry, "legacy") as agent:
            assert "Start" in await read(agent, "git__git_log", repo_path=str(project))

    second = asyncio.create_task(second_client())  # Both find no server.
    async with desktop_client(entry, "auto") as agent:
        await second
        tools = {tool.name: tool for tool in (await agent.list_tools()).tools}
        assert "file" in tools["files__read_text_file"].description
        link = terminal(home, re.search(r"SAYSO_DATA_DIR=.* link ann", wrapped.stderr)[0]).stdout
        async with browser(link) as ann:
            listing = await read(agent, "files__list_directory", path=str(project))
            path = f"{project}/{re.search(r'.FILE. (.*)', listing)[1]}"
            content = await read(agent, "files__read_text_file", path=path) + "Done.\n"
            await write(agent, ann, "files__write_file", path=path, content=content)
            assert "modified" in await read(agent, "git__git_status", repo_path=str(project))
            await write(agent, ann, "git__git_add", repo_path=str(project), files=["."])
            await write(agent, ann, "git__git_commit", repo_path=str(project), message="Finish")
    assert git(home, "show", "HEAD:Maria Garcia.md") == NOTE + "Done.\n"

    # After a restart of everything, it is the same agent at the same address.
    stop_server(home)
    async with desktop_client(entry, "legacy") as agent:
        again = await agent.call_tool(
            "git__git_commit", {"repo_path": str(project), "message": "Finish"}
        )
    assert again.content[0].text.startswith("ALREADY DONE")
    assert again.meta["sayso/run"]["link"].startswith(link.partition("#")[0])
    assert git(home, "log", "--format=%s").split() == ["Finish", "Start"]


async def test_no_call_reads_or_replaces_the_master_key(home):
    servers = {"files": {"command": "mcp-server-filesystem", "args": [str(home)]}}
    (home / "client.json").write_text(json.dumps(servers))
    entry = json.loads(terminal(home, "sayso wrap client.json --allow-reach").stdout)
    data = data_folder(home)
    key, relative = (data / "master.key").read_text().strip(), data.relative_to(home)
    (home / "link").symlink_to(data)
    (home / "copy.png").hardlink_to(data / "master.key")  # No path shows what this is.
    spellings = data, relative, f"~/{relative}", home / "link", f"{home}/project/../{relative}"
    refused = [
        *(("read_text_file", {"path": f"{each}/master.key"}) for each in spellings),
        ("read_media_file", {"path": (data / "master.key").as_uri()}),
        ("read_multiple_files", {"paths": ["client.json", "link/settings.env"]}),
        ("write_file", {"path": "link/master.key", "content": "A" * 43}),
        ("move_file", {"source": "link/master.key", "destination": "mine"}),
        ("move_file", {"source": str(data.parent), "destination": "mine"}),
    ]
    async with desktop_client(entry["mcpServers"]["sayso"], "auto") as agent:
        for tool, arguments in refused:
            result = await agent.call_tool(f"files__{tool}", arguments)
            assert result.meta["sayso/run"]["outcome"] == "EXECUTION_BLOCKED"  # Nobody is asked.
            assert re.match("NOT DONE.*Sayso's own data folder", result.content[0].text)
        as_text = await agent.call_tool("files__read_text_file", {"path": "copy.png"})
        as_media = await agent.call_tool("files__read_media_file", {"path": "copy.png"})
    assert as_text.content[0].text == "***=\n"
    assert base64.b64decode(as_media.content[0].data) == b"***=\n"
    for spelling in key[:20], base64.b64encode(key.encode()).decode()[:20]:
        assert spelling not in as_text.model_dump_json() + as_media.model_dump_json()
    assert (data / "master.key").read_text().strip() == key
