import json

import pytest

from sayso.authoring.draft.sources import DraftError, Source, read_sources

ENTRY = '{"command": "npx", "args": ["-y", "a//b,]", 1.10], "env": {"PORT": 80, "DEBUG": true}}'
EXPECTED = Source("a", ("npx", "-y", "a//b,]", "1.10"), {"PORT": "80", "DEBUG": "true"})


@pytest.fixture
def read(tmp_path):
    def sources(text, encoding="utf-8"):
        (tmp_path / "mcp.json").write_text(text, encoding)
        return read_sources(tmp_path / "mcp.json")

    return sources


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "layout",
    [
        '{"theme": "dark", "mcpServers": {"a": ENTRY}}',
        '{"servers": {"a": ENTRY}, "inputs": []}',
        '{"mcp": {"servers": {"a": ENTRY}}}',
        '{"a": ENTRY}',
        '"a": ENTRY,',
        '```json\n{"a": ENTRY}\n```',
        '// mine\r\n{"mcpServers": { /* "b": {}, */ "a": ENTRY, // last\r\n},}',
    ],
)
def test_each_clients_layout_means_the_same(read, layout, encoding):
    assert read(layout.replace("ENTRY", ENTRY), encoding) == [EXPECTED]


def test_unusual_entries_are_read_or_given_an_error(read):
    entries = {
        "line": {"command": "uvx 'a b'", "disabled": True},
        "path": {"command": "C:\\Program Files\\a.exe", "cwd": "/srv"},
        "remote": {"serverUrl": "http://localhost/mcp", "headers": {"A": "b"}},
        "old": {"type": "sse", "url": "http://localhost/sse"},
        "wrong": {"command": "a", "args": "b"},
        "empty": {},
    }
    line, path, remote, old, *rest = read(json.dumps({"mcpServers": entries}))
    assert line == Source("line", ("uvx", "a b"), disabled=True)
    assert path == Source("path", ("C:\\Program Files\\a.exe",), cwd="/srv")
    assert remote == Source("remote", url="http://localhost/mcp", headers={"A": "b"})
    assert old == Source("old", url="http://localhost/sse", transport="sse")
    for source, cause in zip(rest, ("must be a list", "neither"), strict=True):
        assert cause in source.error


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "lists no servers"),
        ('/*\n*/{"mcpServers": {"a":\n{"env": {"KEY": hunter2}}}}', "mcp.json:3: this is not JSON"),
        ('{"a": {"url": "hunter2"}, "a": {}}', "'a' is given twice"),
        ('{"a": {"url": "\\ud800"}}', "half of a character"),
        ("[" * 100_000, "nest too deeply"),
        (" " * 2_000_001, "larger than"),
        ('{"mcpServers": {}}', "lists no servers"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_without_being_quoted(read, text, cause):
    with pytest.raises(DraftError, match=cause) as refused:
        read(text)
    assert "hunter2" not in str(refused.value)


def test_an_editors_variables_and_env_file_start_at_its_project(tmp_path):
    (tmp_path / ".vscode").mkdir()
    (tmp_path / ".env").write_text("A=from the file\nB=too\n")
    entry = {"command": "a", "args": ["${workspaceFolder}"], "envFile": ".env", "env": {"B": "b"}}
    nested = {"command": {"path": "z", "args": ["1"]}}
    (path := tmp_path / ".vscode/mcp.json").write_text(json.dumps({"a": entry, "z": nested}))
    assert read_sources(path) == [
        Source("a", ("a", str(tmp_path)), {"A": "from the file", "B": "b"}),
        Source("z", ("z", "1")),
    ]
