import pytest


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("ensure: result.a ==", "not valid syntax"),
        ("require: result.ok", "`result` is not known in `require`"),
        ("bind: {region: eu}", """write '"eu"'"""),
        ("ensure: after.ok", "`after`, which this contract does not declare"),
        ("summary: before.name", "`before`, which this contract does not declare"),
        ("approval: [{when: arg.n > 1}]", "Did you mean args?"),
        ("before: bank.refund()", "bank.refund is a write"),
        ("ensure: bank.account().ok", "`ensure` cannot call bank.account"),
        ("undo: bank.account()", "one call of a write"),
        ("undo: bank.refund(n=bank.account().n)", "one call of a write"),
        ("undo: bank.refund() if bank.account() else None", "one call of a write"),
        ("undo: bank.refund() if args.n else 1", "one call of a write"),
        ("undo: '[bank.refund(), bank.refund()]'", "one call of a write"),
        ("undo: bank.refnd()", "Did you mean bank.refund?"),
        ("fallback: bank.account()", "no effect on a write"),
        ("find: args", "no effect without `after`"),
        ("settle: 1", "no effect without `ensure`"),
        ("only_after: {acount: []}", "Did you mean bank.account?"),
        ("never_after: {shop.refund: []}", "not a listed tool"),
        ("returns: {type: text}", "not a JSON Schema"),
        ("failed_when: args.n", "no effect without `ensure`"),
        ("error_when: args.n", "`args` is not known in `error_when`"),
        ("wraps: run", "no effect without `send`"),
        ("params: {id: int}", "no effect without `wraps`"),
        ("<<: {wraps: run, send: {at: now}}", "Set a parameter to it with `bind`"),
        ("<<: {wraps: run, send: {a: '1'}, params: {id: whole}}", "this is not a type"),
        ("<<: {wraps: run, send: {a: '1'}, params: {id: []}}", "which values are allowed"),
        ("<<: {wraps: run, send: {a: '1'}, params: {id: {typ: int}}}", "which values are allowed"),
        ("<<: {wraps: run, send: {a: '1'}, params: {id: {type: int}}}", "not a JSON Schema"),
    ],
)
def test_a_write_that_cannot_be_carried_out(problems, with_pay, line, expected):
    [problem] = problems(with_pay(line))
    assert problem.startswith("9: ")
    assert expected in problem


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("approval: [{}]", "no effect on a read"),
        ("ensure: result.ok", "no effect on a read"),
        ("fallback: args", "calls no tool"),
        ("before: bank.pay()", "bank.pay -> bank.pay"),
    ],
)
def test_a_read_that_cannot_be_carried_out(problems, with_pay, line, expected):
    [problem] = problems(with_pay(line, effect="read"))
    assert expected in problem


def test_reads_that_fall_back_on_each_other(problems, with_pay):
    text = with_pay("fallback: bank.account()", effect="read")
    [problem] = problems(text.replace("{effect: read}", "{effect: read, fallback: bank.pay()}"))
    assert "bank.account -> bank.pay -> bank.account" in problem


@pytest.mark.parametrize(
    "undo",
    [
        "bank.refund(id=result.id)",
        "bank.refund() if args.n else bank.pay(n=1)",
        "bank.refund() if args.n else None",
    ],
)
def test_an_undo_may_be_conditional(load, with_pay, undo):
    assert load(with_pay(f"undo: {undo}")).agents["bank"].tools["pay"].undo == undo
