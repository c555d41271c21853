import shlex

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
