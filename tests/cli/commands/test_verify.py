from pathlib import Path

from tests.support.world import PAY


def test_a_refusal_shows_the_line_and_a_hint(shell):
    Path("a.plan").write_text("mine = bank.account()\nanswer(str(mine.balance_cent))\n")
    result = shell("verify", "a.plan")
    assert result.code == 1
    assert "a.plan:2: error[unknown_field]:" in result.out
    assert "   2 │ answer(str(mine.balance_cent))\n     = hint: Did you mean" in result.out


def test_an_accepted_plan_lists_its_steps_and_calls_nothing(shell):
    Path("a.plan").write_text("mine = bank.account()\n" + PAY.replace("1200", "mine.limit_cents"))
    result = shell("verify", "a.plan", "--intent", "pay payee_rent")
    assert result.code == 0
    assert "s2  bank.pay  write  line 2, after s1" in result.out
    assert shell.world.bank.calls() == []


def test_a_role_without_the_permission_is_refused(shell):
    Path("a.plan").write_text(PAY)
    result = shell("verify", "a.plan", "--role", "viewer", "--json")
    assert result.code == 1
    assert "forbidden" in [each["code"] for each in result.json["diagnostics"]]


def test_a_tool_that_does_not_exist_has_no_effect(shell):
    shell.world.tools["close"] = {"effect": "write"}  # Listed, but its server lacks it.
    Path("a.plan").write_text("bank.pya(); bank.pya()\nbank.close()\nbank.account()")
    steps = [line.split("  ")[3] for line in shell("verify", "a.plan").out.splitlines()[2:6]]
    assert steps == ["no such tool"] * 3 + ["read"]
