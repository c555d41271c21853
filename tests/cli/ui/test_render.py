from types import SimpleNamespace

from sayso.cli.ui import questions
from sayso.cli.ui.progress import ProgressDisplay
from sayso.client.models import Event, Waiting
from sayso.core.events import CriticFinding

PAY = {"tool": "bank.pay", "args": {"to": "Zoë", "cents": 5}}
CALL = 'bank.pay(to="Zoë", cents=5)'


def question_lines(capsys, summary, findings=(), **more):
    step = PAY | {"id": "s1", "summary": summary, "reasons": [], "origins": {}, "undoable": True}
    step |= more
    waiting = Waiting(
        kind="review", digest="d", by=None, expires_at=0, steps=[step], findings=findings
    )
    run = SimpleNamespace(user="ann", goal=SimpleNamespace(intent="pay"), decisions=[])
    ProgressDisplay().draw(questions.question(run, waiting))
    return [line.strip() for line in capsys.readouterr().err.splitlines()[2:]]


def test_a_question_shows_the_call_once(capsys):
    assert question_lines(capsys, CALL) == [f"s1  {CALL}"]
    assert question_lines(capsys, "bank.pay(nothing)") == ["s1  bank.pay(nothing)", CALL]


def test_a_question_names_the_arguments_that_will_not_be_checked(capsys):
    assert question_lines(capsys, CALL, unchecked=["to"])[-1] == "Will not be checked: to."


def test_a_review_shows_what_the_critic_found(capsys):
    finding = CriticFinding(
        defect="unasked_write", severity="error", evidence="s1", suggestion="Leave it out."
    )
    lines = question_lines(capsys, "Pay", [finding.model_dump()])
    assert lines[-1] == "✗ The critic finds unasked_write at s1. Leave it out."


def test_a_step_names_its_tool_once(capsys):
    progress = ProgressDisplay()
    progress.show(Event(id=1, event="write", data=PAY | {"step": "s1", "summary": CALL}))
    progress.show(Event(id=2, event="effect", data={"step": "s1", "verdict": "PASS"}))
    assert '✓ s1  bank.pay  to="Zoë", cents=5  (read back)\n' in capsys.readouterr().err
