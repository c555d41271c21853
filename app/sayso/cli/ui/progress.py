"""A run's events as lines that stay, with the steps still to come below them on a terminal."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from sayso.cli.ui import questions, render
from sayso.cli.ui.render import hanging, heading, mark, said, step_line
from sayso.cli.ui.text import counted
from sayso.client.models import Diagnostic, Event, Plan, Run, Waiting

SOURCES = {
    "request": "as given",
    "playbook": "from a playbook",
    "model": "from the planner",
    "edit": "as edited",
}
REMEDIES = {
    "retry": "trying again",
    "fallback": "trying its fallback",
    "undo": "undoing what was done",
}
NEW_PLANS = {"revise": "Revising the plan", "replan": "Planning again"}
BRIEF = 120
"""Characters of a read's arguments that are shown."""


class ProgressDisplay:
    def __init__(self, *, show_plan: bool = False) -> None:
        self.console = render.console(stderr=True)
        self._show_plan = show_plan
        self._plan: Plan | None = None
        self._ahead: dict[str, str] = {}
        self._open: dict[str, tuple[str, str]] = {}
        """Each step under way: its tool, and what it does."""
        self._writes: set[str] = set()
        self._said: set[Diagnostic] = set()
        self._titled = False
        self._spinner = Spinner("dots", style="cyan")

    def draw(self, *parts: RenderableType) -> None:
        render.draw(self.console, *parts)

    @contextmanager
    def live(self) -> Iterator[None]:
        self._titled = False
        if not self.console.is_interactive:
            yield
            return
        with Live(console=self.console, get_renderable=self._to_come, transient=True):
            yield

    def show(self, event: Event) -> None:
        data, step = event.data, event.data.get("step") or ""
        match event.event:
            case "plan":
                self._planned(Plan.model_validate(data))
            case "verification":
                found = [Diagnostic(**each) for each in data["diagnostics"]]
                self.draw(render.gates(found))
                self._diagnose(found)
            case "critique" if data["findings"]:
                self.draw(heading("Critic"), render.findings(data["findings"]))
            case "critique" if data.get("problem"):
                self.draw(heading("Critic", f"did not check the {data['stage']}", "bold yellow"))
                self.draw(hanging((Text(" "), said(data["problem"]))))
            case "write":
                self._writes.add(step)
                self._begin(step, data["tool"], _beside(data["tool"], data["summary"]))
            case "tool_call" if self._is_read(data):
                self._begin(step, data["tool"], _brief(data["args"]))
            case "tool_result" if self._is_read(data):
                status = "PASS" if data["ok"] else "FAIL"
                self._end(step, status, data["error"] or f"{data['ms']:.0f} ms")
            case "effect":
                passed = data["verdict"] == "PASS"
                self._end(step, data["verdict"], "read back" if passed else data["note"])
            case "withdrawn":
                self._end(step, "FAIL", data["note"])
            case "reused":
                self._begin(step, self._ahead.get(step.partition("[")[0], ""), "")
                self._end(step, "PASS", "done by an earlier plan")
            case "recovery" if data["action"] in NEW_PLANS:
                self._go_back(data)
            case "recovery" if data["action"] in REMEDIES:
                self._tick(step_line(mark("warning"), step, "", said(REMEDIES[data["action"]])))
            case "complete":
                self._completed(Run.model_validate(data))

    def join(self, run: Run) -> None:
        """For a run whose earlier events are not shown."""
        self._plan = run.plan
        if run.plan and self._show_plan:
            self.draw(_title(run.plan), render.source(run.plan.text))

    def ask(self, run: Run, waiting: Waiting) -> None:
        """A review is of the script itself, so that comes first."""
        if waiting.kind == "review" and run.plan and not self._show_plan:
            self.draw(heading("Script"), render.source(run.plan.text))
        self.draw(questions.question(run, waiting))

    def _is_read(self, call: dict[str, Any]) -> bool:
        return call["purpose"] == "step" and call["step"] not in self._writes

    def _planned(self, plan: Plan) -> None:
        self._plan, self._titled = plan, False
        self._ahead = {step.id: step.tool for step in plan.steps}
        self._writes.clear()
        self._said.clear()
        self.draw(_title(plan))
        if self._show_plan:
            self.draw(render.source(plan.text))

    def _go_back(self, recovery: dict[str, Any]) -> None:
        self._ahead.clear()
        why = recovery["message"]
        if recovery["failure_class"] in ("plan_invalid", "forbidden"):
            why = why.partition("\n")[0]  # The rest is the diagnostics, which stand just above.
        title = heading(NEW_PLANS[recovery["action"]], style="bold yellow")
        self.draw(title, hanging((Text(" "), said(why))))

    def _diagnose(self, diagnostics: list[Diagnostic]) -> None:
        for found in diagnostics:
            if self._plan and found not in self._said:
                self._said.add(found)
                self.draw(render.diagnostic(found, self._plan.text))

    def _begin(self, step: str, tool: str, what: str) -> None:
        self._ahead.pop(step.partition("[")[0], None)
        self._open[step] = tool, what

    def _end(self, step: str, status: str, note: str) -> None:
        tool, what = self._open.pop(step, ("", ""))
        style = "dim" if status == "PASS" else render.MARKS[status][1]
        self._tick(step_line(mark(status), step, tool, said(what), said(f"({note})", style)))

    def _tick(self, row: tuple[Text, Text]) -> None:
        if not self._titled:
            self._titled = True
            self.draw(heading("Steps"))
        self.draw(hanging(row))

    def _completed(self, run: Run) -> None:
        self._ahead.clear()
        for step in list(self._open):
            self._end(step, "UNKNOWN", "not settled")
        self._diagnose(run.diagnostics)
        for missing in run.verdict.missing_checks if run.verdict and run.effects else ():
            if missing.startswith("goal: ") and run.outcome == "VERIFIED_SUCCESS":
                self.draw(heading("Not checked", missing, "bold yellow"))
        if run.preview:
            self.draw(heading("Would write"), render.asked(run.preview))

    def _to_come(self) -> RenderableType:
        frame = self._spinner.render(self.console.get_time())
        assert isinstance(frame, Text)
        # Copies, as Live calls this from a thread of its own.
        under_way, ahead = self._open.copy().items(), self._ahead.copy().items()
        return hanging(
            *(step_line(frame, step, tool, said(what)) for step, (tool, what) in under_way),
            *(step_line(mark("pending"), step, tool) for step, tool in ahead),
        )


def _title(plan: Plan) -> Text:
    source = SOURCES.get(plan.source, plan.source)
    return heading("Plan", f"{source}, {counted(len(plan.steps), 'step')}")


def _beside(tool: str, summary: str) -> str:
    """A summary that is only the call need not name the tool again."""
    is_call = summary.startswith(f"{tool}(") and summary.endswith(")")
    return summary[len(tool) + 1 : -1] if is_call else summary


def _brief(args: dict[str, Any]) -> str:
    text = render.arguments({name: value for name, value in args.items() if value is not None})
    return text if len(text) <= BRIEF else text[: BRIEF - 1] + "…"
