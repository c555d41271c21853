import pytest
import yaml

from sayso.authoring.check.contract_check import check_contracts
from tests.support.listing_server import NOTES, listing, tool

pytestmark = pytest.mark.anyio

READ = "notes.get_note(note_id=args.note_id)"
UNDO = "notes.delete_note(note_id=args.note_id)"
VALID = {"effect": "write", "after": READ, "ensure": "after.text == args.text", "undo": UNDO}


@pytest.fixture
def check(tmp_path, monkeypatch):
    async def report(create=(), *, tools=(), served=NOTES, python="listed:server", **top):
        calls = listing(monkeypatch, served)
        contracts = {
            "get_note": {"effect": "read"},
            "create_note": VALID | dict(create),
            "delete_note": {"effect": "write", "approval": []},
        }
        agents = {"notes": {"python": python, "tools": contracts | dict(tools)}}
        text = yaml.safe_dump({"roles": {"a": ["notes:*"]}, "agents": agents, **top})
        (tmp_path / "sayso.yaml").write_text(text)
        found = await check_contracts(tmp_path / "sayso.yaml", 30)
        assert calls == []
        for each in found.findings:
            assert each.place.split(".")[-1] in text.splitlines()[each.line - 1]
        return found

    return report


def messages(report):
    return [f"{each.severity}: {each.message} {each.hint}" for each in report.findings]


async def test_unchecked_arguments_are_reported_and_must_exist(check):
    report = await check({"unchecked": ["text", "txet.size"]})
    assert report.writes[0].unchecked == ("text", "txet.size")
    assert [each.message for each in report.findings] == ["notes.create_note has no argument txet."]


async def test_the_report_shows_what_each_write_covers(check):
    rules = [{}, {"when": "len(args.text) > 9", "by": "notes:approve"}]
    report = await check({"undo": f"{UNDO} if args.text else None", "approval": rules})
    assert messages(report) == []
    assert [tuple(write.model_dump().values()) for write in report.writes] == [
        ("notes.create_note", True, (), "sometimes", "always", "sometimes"),
        ("notes.delete_note", False, (), "never", "never", "never"),
    ]
    assert report.unlisted == {"notes": ("list_tags",)}


@pytest.mark.parametrize(
    ("change", "finding"),
    [
        ({"ensure": "after.txt == args.text"}, "Did you mean text?"),
        ({"ensure": "after.text == args.txt"}, "Did you mean text?"),
        ({"before": {"n": READ}, "require": "before.n.txt"}, "Did you mean text?"),
        ({"after": "notes.get_note()"}, "error: notes.get_note needs the argument note_id"),
        ({"undo": "notes.delete_note(note_id=1)"}, "error: notes.delete_note needs str"),
        ({"grounded": "note"}, "error: notes.create_note has no argument note."),
        ({"only_after": {"get_note": "text"}}, "error: notes.get_note has no argument text."),
        ({"pin": "old"}, "error: the tool has changed"),
        ({"ensure": "result == 'ok'"}, "warning: it rests on no read-back"),
        ({"before": READ, "ensure": "after != before"}, "Add a `lock`"),
        ({"after": None, "ensure": None}, "warning: only a write that was read back"),
        ({"approval": {"by": "boss"}}, "warning: no role has boss"),
        ({"permission": "boss"}, "warning: no role has boss"),
    ],
)
async def test_a_mistake_in_a_contract_is_found_once_at_its_line(check, change, finding):
    (found,) = messages(await check(change))
    assert finding in found


async def test_changed_tools_wrong_marks_and_bad_playbooks_are_found(check):
    served = [*NOTES, tool("get_lease", read_only_hint=False)]
    tools = {
        "get_note": {"effect": "read", "untrusted": "txt"},
        "list_tag": {"effect": "read"},
        "get_lease": {"effect": "read"},
    }
    show = {"patterns": "show {x:word}", "plan": "answer(notes.get_note(note_id=x).body)"}
    lease, mark, gone, plan = messages(
        await check(tools=tools, served=served, playbooks={"s": show})
    )
    assert lease.startswith("warning: the server says that this tool changes things")
    assert mark == "error: its result has no field txt. Did you mean text?"
    assert gone == "error: the server does not offer this tool. Did you mean list_tags?"
    assert "body" in plan


async def test_a_server_that_is_down_is_one_error(check):
    (found,) = messages(await check(python="listed:nothing"))
    assert found.startswith("error: it cannot be reached")


BUDGET = {"tools": ["notes.create_note"], "window": "1 day", "max": 100}


@pytest.mark.parametrize(
    ("when", "is_threshold"),
    [
        ("int(args.text) > 500", True),
        ("5 * 100 <= int(args.text) and args.text != 'x'", True),
        ("int(args.text) > user.claims.limit", True),
        ("int(args.text) > 0", False),
        ("args.text > 'm'", False),
        ("instant(args.text) < now - days(30)", False),
    ],
)
async def test_a_threshold_on_an_amount_needs_a_budget(check, when, is_threshold):
    rules = {"approval": [{"when": when}]}
    assert ["no budget backs" in each for each in messages(await check(rules))] == [
        True
    ] * is_threshold
    assert messages(await check(rules, budgets={"notes": BUDGET})) == []


@pytest.mark.parametrize(
    ("change", "finding"),
    [
        ({"sum": "args.txt"}, "Did you mean text?"),
        ({"sum": "args.text"}, "this is not a number"),
        ({"over": {"by": "nobody:has"}}, "nobody can approve this"),
    ],
)
async def test_a_budget_is_checked_against_its_tools(check, change, finding):
    [message] = messages(await check(budgets={"notes": BUDGET | change}))
    assert finding in message
