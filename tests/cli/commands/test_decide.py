import shlex

from tests.support.budgets import OVER, limit_payments, paid, pay
from tests.support.world import PAY


def printed_command(result, word):
    """The arguments of the printed command that holds this word."""
    line = next(line for line in result.err.splitlines() if " decide " in line and word in line)
    words = shlex.split(line)
    return words[words.index("decide") :]


def test_with_no_terminal_nothing_is_approved_and_the_printed_command_works(shell):
    waiting = shell(*shell.plan(PAY), "--user", "cy")
    assert waiting.code == 3
    approve = printed_command(waiting, " approve ")
    assert shell(*approve, "--digest", "stale").code == 1
    assert shell.world.bank.calls("pay") == []
    assert shell(*approve).code == 0
    assert "waits for no decision" in shell(*approve).err
    assert len(shell.world.bank.payments("cy")) == 1


def test_a_second_person_finds_and_approves_what_yes_cannot(shell):
    waiting = shell(*shell.plan(PAY.replace("1200", "60000")), "--yes")
    assert waiting.code == 3
    assert "someone other than ann who has payments:approve" in waiting.err
    _, run_id, *manager = printed_command(waiting, "--role manager")
    assert shell("decide", run_id, "approve", "--role", "manager").code == 1
    assert "Pay 600.00 to payee_rent" in shell("decide", *manager).out
    assert shell.world.bank.calls("pay") == []
    assert shell("decide", run_id, "approve", *manager).code == 0
    assert len(shell.world.bank.payments("ann")) == 1


def test_the_question_shows_the_budget_and_who_has_said_yes(shell):
    limit_payments(shell.world, over=OVER | {"count": 2})
    waiting = shell(*shell.plan(pay(6000)), "--json")
    assert "5,000 left of 5,000 in 1 day. This takes 6,000, and brings it 1,000 over" in waiting.err
    approve = "decide", waiting.json["id"], "approve", "--role", "manager", "--user"
    half = shell(*approve, "bo", "--note", "fine by me")
    assert (half.code, paid(shell.world)) == (3, 0)
    for words in "1 of 2 approvals", "bo said yes", ": fine by me", "nobody counts twice":
        assert words in half.err
    assert "already said yes" in shell(*approve, "bo").err
    assert (shell(*approve, "cy").code, paid(shell.world)) == (0, 6000)


def test_yes_never_answers_for_a_write_in_doubt(shell):
    shell.world.contract("pay", settle=None)
    shell.world.bank.arm("pay", "error")
    waiting = shell(*shell.plan(PAY), "--yes")
    assert waiting.code == 3
    assert "SENT AGAIN" in waiting.err
    assert shell(*printed_command(waiting, " reject ")).code == 4
    assert len(shell.world.bank.calls("pay")) == 1


def test_a_plan_under_review_can_be_edited(shell):
    run_id = shell(*shell.plan(PAY), "--mode", "review", "--json").json["id"]
    shell.plan(PAY.replace("1200", "700"))
    edited = shell("decide", run_id, "edit", "--plan", "the.plan")
    assert edited.code == 3
    assert "cents=700" in edited.err
