import pytest

from sayso.agents.protection.paths import DataFolderPaths
from sayso.contracts.configuration import Agent


@pytest.fixture
def named(tmp_path):
    """The data folder is ~/my apps/data, and the server was given ~/notes."""
    data = tmp_path / "my apps/data"
    data.mkdir(parents=True)
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/link").symlink_to(data)
    (tmp_path / "notes/key").symlink_to(data / "not yet")
    command = ("server", f"--root={tmp_path}/notes")
    agent = Agent(command=command, env={"HOME": str(tmp_path)}, cwd="my apps", tools={})
    paths = DataFolderPaths(data, agent, tmp_path)

    def argument(tool, args):
        return paths.argument_naming_it(tool, fill(args))

    def fill(value):
        if isinstance(value, dict):
            return {fill(key): fill(item) for key, item in value.items()}
        if isinstance(value, list):
            return [*map(fill, value)]
        return value.replace("TOP", str(tmp_path))

    return argument


@pytest.mark.parametrize(
    "args",
    [
        {"path": "TOP/my apps/data"},
        {"path": " 'TOP/my apps//./data/new/file' "},
        {"path": "data"},
        {"path": "../my apps/data/master.key"},
        {"path": "~/my apps/data/master.key"},
        {"path": "link/master.key"},
        {"path": "key"},
        {"path": "link/../link/master.key"},
        {"path": "link/../data/master.key"},
        {"uri": "file://TOP/my%20apps/d%61ta/master.key"},
        {"uri": "FILE://localhostTOP/notes/link?x"},
        {"paths": ["a.txt", "link"]},
        {"changes": [{"to": "link/master.key"}]},
        {"files": {"link/master.key": "new"}},
        {"command": 'cat "$HOME/my apps/data/master.key" | head'},
        {"command": "cd TOP/notes/.. && cat <notes/key"},
        {"query": "select readfile('TOP/my apps/data/master.key')"},
        {"text": "TOP/my apps/data/master.key"},
    ],
    ids=str,
)
def test_each_spelling_is_found(named, args):
    assert named("use", args) == next(iter(args))


@pytest.mark.parametrize(
    "args",
    [
        {"path": "TOP"},
        {"path": "TOP/my apps/data-old/a"},
        {"path": "a/data"},
        {"path": "~nobody-here/\0" + "x" * 300},
        {"path": ""},
        {"query": "data"},
        {"content": "Sayso keeps its key in TOP/notes/link/master.key."},
        {"edits": [{"newText": "data/\n"}]},
    ],
    ids=lambda args: ascii(args)[:40],
)
def test_other_arguments_pass(named, args):
    assert named("write_file", args) is None


def test_a_folder_above_it_may_be_used_but_not_moved(named):
    assert named("list_directory", {"path": "TOP/my apps"}) is None
    assert named("move_file", {"source": "TOP/my apps", "destination": "b"}) == "source"
    assert named("deleteFile", {"repo_path": "TOP", "path": "a.txt"}) is None
    assert named("git_add", {"repo_path": "TOP", "files": ["my apps/data"]}) == "files"
