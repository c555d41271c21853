import json
import os
from pathlib import Path

import pytest

from sayso.authoring.draft import draft
from sayso.authoring.tool_listing import ListedTool, ToolListing
from sayso.cli.environment import load_environment
from sayso.config.loader import load_configuration
from tests.support.listing_server import NOTES, tool

SECRET = "s3cret \"x\" \\n 'a' #\nb"
TOOLS = (
    *NOTES,
    tool("open_notes", "Open notes by their names.", "names", "url", read_only_hint=True),
    tool("run", "Runs it.", "command"),
)


@pytest.fixture
def wrap(shell, monkeypatch, tmp_path):
    """Servers are not started here. tests/cli/stdio/test_desktop.py has real ones."""

    async def listed(agents, *_):
        tools = ToolListing({each.name: ListedTool.of(each) for each in TOOLS})
        return {name: ToolListing({}, "it broke") if name == "broken" else tools for name in agents}

    def run(servers, *options):
        Path("client.json").write_text(json.dumps({"mcpServers": servers}))
        return shell("wrap", "client.json", *options)

    monkeypatch.setattr(draft, "list_server_tools", listed)
    del os.environ["SAYSO_CONFIG"]
    (tmp_path / "notes").mkdir()
    return run


def test_it_drafts_and_prints_the_entry(wrap, tmp_path):
    notes = {"command": "sh", "args": ["notes"], "env": {"API_KEY": SECRET}}
    done = wrap({"My notes": notes, "off": {"command": "sh", "disabled": True}})
    (entry,) = done.json["mcpServers"].values()
    assert done.code == 0 and Path(entry["command"]).is_absolute()
    assert entry["args"] == ["mcp", "--user", "ann"]
    assert "replace My notes with" in done.err and "sayso link ann\n" in done.err
    assert "not yet verified: create_note, delete_note, run." in done.err
    assert "Can run commands: run." in done.err

    path = Path(entry["env"]["SAYSO_CONFIG"])
    assert path.parent == Path(entry["env"]["SAYSO_DATA_DIR"]) == tmp_path / "data"
    assert "s3cret" not in path.read_text() + done.out + done.err
    assert path.with_name("settings.env").stat().st_mode & 0o077 == 0
    Path(".env").write_text("SAYSO_URL=http://127.0.0.1:1")
    load_environment()
    assert "SAYSO_URL" not in os.environ
    (agent,) = load_configuration(Path(os.environ["SAYSO_CONFIG"])).agents.values()
    assert Path(agent.command[0]).is_absolute() and agent.cwd == str(tmp_path)
    assert agent.env["API_KEY"] == notes["env"]["API_KEY"]
    assert agent.env["PATH"] == os.environ["PATH"]
    assert all(contract.pin for contract in agent.tools.values())
    opening = agent.tools["open_notes"]
    assert (opening.effect, opening.accepts_personal) == ("read", ("names",))


@pytest.mark.parametrize("argument", [".", "--root=TOP", "type=bind,src=TOP,dst=/a", "TOP:/a"])
def test_the_data_folder_stays_out_of_the_servers_folders(wrap, tmp_path, argument):
    servers = {"files": {"command": "sh", "args": [argument.replace("TOP", str(tmp_path))]}}
    refused = wrap(servers)
    assert (refused.code, refused.out) == (1, "") and "files can reach" in refused.err
    assert not (tmp_path / "data").exists()
    allowed = wrap(servers, "--allow-reach")
    assert allowed.code == 0 and "warning: The server files can reach" in allowed.err


def test_an_edited_configuration_is_never_lost(wrap, tmp_path):
    servers, path = {"notes": {"command": "sh"}}, tmp_path / "data/sayso.yaml"
    assert wrap(servers).code == wrap(servers).code == 0
    path.write_text("# mine")
    assert "--force" in wrap(servers).err and path.read_text() == "# mine"
    assert wrap(servers, "--force").code == 0
    assert path.with_name("sayso.yaml.1").read_text() == "# mine"


def test_a_broken_server_stays_in_the_clients_file_and_sayso_is_not_wrapped(wrap, tmp_path):
    own = wrap({"notes": {"command": "sh"}}).json["mcpServers"]
    assert "only Sayso itself" in wrap(own).err
    old = {"type": "sse", "url": "http://127.0.0.1:1/sse"}
    done = wrap(own | {"broken": {"command": "sh"}, "old": old}, "--force")
    assert done.code == 1 and "broken cannot be wrapped: it broke" in done.err
    assert "replace old with" in done.err
    assert load_configuration(tmp_path / "data/sayso.yaml").agents["old"].transport == "sse"


def test_link_says_how_to_reach_the_wrapped_server(wrap, shell, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    del os.environ["SAYSO_DATA_DIR"]
    (entry,) = wrap({"notes": {"command": "sh"}}).json["mcpServers"].values()
    folder = entry["env"]["SAYSO_DATA_DIR"]
    assert f"run: SAYSO_DATA_DIR={folder} " in shell("link", "ann").err
    os.environ["SAYSO_DATA_DIR"] = folder
    assert "Start your desktop client" in shell("link", "ann").err
