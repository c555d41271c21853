import pytest


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("grounded: a", {"a": "any"}),
        ("grounded: [a, {b: results}]", {"a": "any", "b": "results"}),
        ("grounded: {a: , b: results}", {"a": "any", "b": "results"}),
        ("untrusted: memo, notes.text", ("memo", "notes.text")),
        ("trusted: true", True),
        ("trusted: no", False),
        ("trusted: id", ("id",)),
        ("require: args.n > 0", {"args.n > 0": "args.n > 0"}),
        (
            "expect: [result.ok, {it is new: result.new}]",
            {"result.ok": "result.ok", "it is new": "result.new"},
        ),
        ("ensure: true", "True"),
        ("bind: {version: 2, dry: false}", {"version": "2", "dry": "False"}),
        ("before: {a: bank.account(), b: 1}", '{"a": (bank.account()), "b": (1)}'),
        ("only_after: account", {"account": ()}),
        ("never_after: {bank.refund: id}", {"bank.refund": ("id",)}),
        (
            "returns: {minimum: 1, enum: [1.5, '2', true, null]}",
            {"minimum": 1, "enum": [1.5, "2", True, None]},
        ),
    ],
)
def test_a_contract_key_in_a_short_form(load, with_pay, line, expected):
    contract = load(with_pay(line)).agents["bank"].tools["pay"]
    assert getattr(contract, line.partition(":")[0]) == expected


@pytest.mark.parametrize(
    ("line", "approvers"),
    [("approval:", [None]), ("approval: []", []), ("approval: {by: boss}", ["boss"])],
)
def test_only_an_empty_list_turns_approval_off(load, with_pay, line, approvers):
    contract = load(with_pay(line)).agents["bank"].tools["pay"]
    assert [rule.by for rule in contract.approval] == approvers


def test_two_rules_with_one_message_are_refused_and_not_merged(problems, with_pay):
    assert "each key once" in problems(with_pay("require: [{ok: args.a}, {ok: args.b}]"))[0]


def test_a_command_as_one_text(load):
    configuration = load("agents: {a: {command: python 'my bank.py' -v, tools: {}}}")
    assert configuration.agents["a"].command == ("python", "my bank.py", "-v")


def test_a_playbook_in_short_forms(load):
    playbook = load("""
        phrases: {hello: hi, name: shared}
        playbooks:
          greet:
            phrases: {name: [own]}
            patterns: <hello> <name>
            plan: [x = 1, answer("Hello")]
            success: check(True, "all is well")
    """).playbooks["greet"]
    assert playbook.patterns == ("<hello> <name>",)
    assert playbook.phrases == {"hello": ("hi",), "name": ("own",)}
    assert playbook.plan == 'x = 1\nanswer("Hello")\n'
    assert playbook.goal.success == 'check(True, "all is well")'


@pytest.mark.parametrize("value", ["90 days", "90d", "90 Days", "{days: 90}"])
def test_retention_is_in_days(load, value):
    assert load(f"retention: {value}").retention.days == 90


@pytest.mark.parametrize("value", ["90", "3 months", "0 days", "1.5d"])
def test_an_ambiguous_retention_is_refused(problems, value):
    [problem] = problems(f"retention: {value}")
    assert problem.startswith("1: retention")
