import codecs
import stat

import pytest

from sayso.authoring.draft.draft import add_tools
from sayso.authoring.draft.layout import MODEL_NOTICE, AgentDraft, render_draft
from sayso.authoring.learn.output.configuration_file import ConfigurationFile
from sayso.authoring.learn.report import Learned, LearnReport, Proof
from sayso.authoring.tool_listing import ListedTool, ToolListing
from sayso.config.loader import ConfigurationError, load_configuration
from sayso.contracts.configuration import Agent
from tests.support.listing_server import NOTES, tool

KEYS = {
    "after": "attempt(notes.get_note(note_id=args.note_id))",
    "ensure": ["after is not None", 'after.text != "a: ${HOME} #, é"'],
    "settle": 2.0,
    "accepts_personal": [f"a_field_with_the_number_{n}" for n in range(4)],
}
ENSURE = '(after is not None) and (after.text != "a: ${HOME} #, é")'
REMARK = "# Proved by 2 trials, and under 9 faults."
HEAD = "agents:\n  notes:\n    url: http://127.0.0.1/${KEY}  # café \U0001f600\n"


def report(keys=KEYS):
    evidence = Proof(trials=2, faults=9, seconds=0, undone=False)
    names = {"tool": "notes.create_note", "agent": "notes", "name": "create_note"}
    reads = {"get_note": {"timeout": 5}}
    learned = Learned(**names, contract=keys, reads=reads, evidence=evidence)
    return LearnReport(learned=(learned,), unproved=())


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("KEY", "hunter2")
    return tmp_path / "sayso.yaml"


def learn_into(path, tools=NOTES, keys=KEYS):
    file = ConfigurationFile(path)
    listing = ToolListing({each.name: ListedTool.of(each) for each in tools})
    file.save(text := file.with_learned(report(keys), {"notes": listing}))
    return text


def drafted(tools):
    agent = AgentDraft("notes", Agent(python="listed:server", tools={}))
    add_tools(agent, list(map(ListedTool.of, tools)))
    return render_draft([agent], (), str)


LAYOUTS = {
    "block": """\
    tools:
        get_note:
            effect: read
        create_note:   # mine
            effect: write
            description: |
              # Two
              lines.

        # About the next one.
        delete_note: {effect: write}""",
    "flow": """\
    tools: {get_note: {effect: read}, create_note: {effect: write,  # mine
      }, delete_note: {effect: write}}
""",
    "an anchor that others use": """\
    tools:
      get_note: &unused {effect: read}
      create_note: &write  # mine
        effect: write
        description: >
          For ${KEY}.
      delete_note: *write
""",
    "an alias": """\
    tools:
      get_note: {effect: read}
      delete_note: &write {effect: write}
      create_note: *write  # mine
""",
    "aliases in flow style": """\
    tools: {get_note: {effect: read}, delete_note: &w {effect: write}, create_note: *w}  # mine
""",
    "a merge, and keys with no value": """\
    tools:
      get_note: {effect: read, timeout: }
      delete_note: &write {effect: write, settle: ~}
      create_note:
        <<: *write
        ensure:  # mine
        after: null
""",
    "shared tools": """\
    tools: &tools  # mine
      get_note: {effect: read, description: "For ${KEY}"}
      create_note:
        effect: write
        description: a, b ${KEY}
        approval: []
      delete_note: {effect: write}
  twin:
    url: http://127.0.0.1/
    tools: *tools
""",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_only_the_proved_tool_changes_however_the_file_is_laid_out(path, layout):
    path.write_text(original := HEAD + LAYOUTS[layout], "utf-8")
    before = load_configuration(path).agents
    text = learn_into(path)
    after = load_configuration(path).agents
    tools = after["notes"].tools
    assert (tools["create_note"].ensure, tools["get_note"].timeout) == (ENSURE, 5)
    assert tools["delete_note"] == before["notes"].tools["delete_note"]
    assert after.get("twin") == before.get("twin")
    assert "hunter2" not in text
    assert text.startswith(HEAD)
    characters = iter(text)
    assert all(each in characters for each in original.replace("null", ""))  # It only gained.
    assert learn_into(path) == text


def test_the_users_own_key_stays(path):
    path.write_text(
        HEAD + LAYOUTS["flow"].replace("write,", "write, settle: 9, ensure: args.text,"), "utf-8"
    )
    learn_into(path)
    assert load_configuration(path).agents["notes"].tools["create_note"].settle == 9


@pytest.mark.parametrize(
    ("mark", "encoding"), [(codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le")]
)
def test_saving_keeps_the_encoding_the_line_ends_the_mode_and_a_link(path, mark, encoding):
    real = path.with_name("real.yaml")
    real.write_bytes(mark + (HEAD + LAYOUTS["block"]).replace("\n", "\r\n").encode(encoding))
    real.chmod(0o640)
    path.symlink_to(real)
    text = learn_into(path)
    assert real.read_bytes() == mark + text.encode(encoding)
    assert text.count("\n") == text.count("\r\n")
    assert (REMARK in text, stat.S_IMODE(real.stat().st_mode)) == (True, 0o640)


def test_a_proof_replaces_the_guesses_but_no_comment_of_the_users(path):
    mine = "        # ensure: my own idea\n"
    proposed = f"        {MODEL_NOTICE}\n        # lock: a model's\n"
    text = drafted(NOTES).replace("create_note:\n", f"create_note:\n{mine}{proposed}")
    path.write_text(text)
    entry, rest = learn_into(path).split("create_note:\n")[1].split("      delete_note:")
    comments = [line.strip() for line in entry.splitlines() if line.strip().startswith("#")]
    assert [each for each in comments if not each.startswith("# >")] == [
        mine.strip(),
        REMARK,
    ]
    assert "# > Create a note." in comments
    assert rest == text.split("      delete_note:")[1]


def test_a_long_draft_shrinks_to_a_line_a_tool_and_means_the_same(path):
    tools = [*NOTES, *(tool(f"add_thing{n}", "Adds one.", "note_id") for n in range(446))]
    text = drafted(tools).replace("add_thing7:\n", "add_thing7:\n        # Ask the team.\n")
    path.write_text(text.replace("add_thing8:", "add_thing8:  # Never used."))
    before = load_configuration(path).agents["notes"].tools
    text = learn_into(path, tools)
    after = load_configuration(path).agents["notes"].tools
    assert len(text.splitlines()) < len(tools) + 60
    assert "# Ask the team." in text
    assert "# Never used." in text
    assert [name for name in before if before[name] != after[name]] == ["get_note", "create_note"]
    assert learn_into(path, tools) == text


def test_a_result_that_would_not_load_is_never_saved(path):
    path.write_text(text := drafted(NOTES))
    with pytest.raises(ConfigurationError, match="get_nothing"):
        learn_into(path, keys=KEYS | {"after": "notes.get_nothing()"})
    assert path.read_text() == text
