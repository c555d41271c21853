import pytest

from sayso.contracts.duration import seconds_in

GOOD = {"tools": "[bank.pay]", "window": "1 day", "max": "5"}


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("window", "1", "this is not a duration"),
        ("window", "1 month", "minutes, hours, days or weeks"),
        ("window", "5m", "this is not a duration"),
        ("window", "0 days", "more than zero"),
        ("window", "400 days", "at most 366 days"),
        ("max", "-1", "greater than or equal to 0"),
        ("max", "50,000", "must be a number"),
        ("max", "NaN", "finite"),
        ("tools", "[bank.pey]", "Did you mean bank.pay?"),
        ("tools", "[bank.account]", "bank.account is a read"),
        ("sum", "args.cents +", ""),
        ("sum", "result.cents", "`result` is not known in a budget"),
        ("sum", "before.cents", "the contract of bank.pay does not declare"),
        ("per", "bank.account()", "a budget cannot call bank.account"),
        ("over", "{count: 2}", "only the requester is asked"),
        ("over", "{when: args.cents > 1}", "Remove `when`"),
        ("over", "{expires: soon}", "this is not a duration"),
    ],
)
def test_a_mistake_is_reported_at_its_line(problems, with_pay, key, value, expected):
    lines = [f"    {name}: {text}\n" for name, text in GOOD.items() if name != key]
    text = f"{with_pay()}budgets:\n  b:\n{''.join(lines)}    {key}: {value}\n"
    [problem] = problems(text)
    assert problem.startswith(f"{len(text.splitlines())}: budgets.b.{key}")
    assert expected in problem


def test_a_budget_on_a_wrapped_tool_must_list_the_typed_one(problems, with_pay):
    text = with_pay() + "      tip: {effect: write, wraps: pay, send: {cents: '1'}}\nbudgets:\n"
    [problem] = problems(text + "  b: {tools: [bank.pay], window: 1 day, max: 5}\n")
    assert "bank.tip wraps bank.pay, and its calls would not be counted" in problem


@pytest.mark.parametrize("rule", ["{count: 2}", "{distinct: true}", "{by: a, count: 0}"])
def test_a_rule_that_nobody_could_meet(problems, with_pay, rule):
    [problem] = problems(with_pay(f"approval: [{rule}]"))
    assert problem.startswith("9: agents.bank.tools.pay.approval")


def test_durations_as_people_write_them():
    written = ["2 hours", "2h", "120 Minutes", " 7200s ", "2\u00a0hrs", "2.0 hour"]
    assert {seconds_in(each) for each in written} == {7200}
