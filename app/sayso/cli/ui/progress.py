"""Prints a run's events as lines. On a terminal, unfinished steps are shown live below them."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from rich.console import RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from sayso.cli.ui import questions, render
from sayso.cli.ui.render import columns, heading, safe_text, status_icon, step_line
from sayso.cli.ui.text import counted
from sayso.client.models import Diagnostic, Event, Plan, Progress, Run, Waiting

SOURCE_LABELS = {
    "request": "as given",
    "playbook": "from a playbook",
    "model": "from the planner",
    "edit": "as edited",
}
RECOVERY_LABELS = {
    "retry": "trying again",
    "fallback": "trying its fallback",
    "undo": "undoing what was done",
}
REPLAN_TITLES = {"revise": "Revising the plan", "replan": "Planning again"}
MAX_ARGUMENTS_WIDTH = 120
MAX_LISTED_WRITES, WRITES_PER_COUNT = 20, 100
"""A larger job prints only what went wrong, and its counts every so many writes."""


class ProgressDisplay:
    def __init__(self, *, show_plan: bool = False) -> None:
        self.console = render.console(stderr=True)
        self._show_plan = show_plan
        self._plan: Plan | None = None
        self._pending: dict[str, str] = {}  # Step id -> tool.
        self._running: dict[str, tuple[str, str]] = {}  # Step id -> (tool, detail).
        self._writes: set[str] = set()
        self._shown_diagnostics: set[Diagnostic] = set()
        self._has_heading = False
        self._counts = Progress()
        self._spinner = Spinner("dots", style="cyan")

    def draw(self, *parts: RenderableType) -> None:
        render.draw(self.console, *parts)

    def live(self) -> AbstractContextManager[object]:
        self._has_heading = False
        if not self.console.is_interactive:
            return nullcontext()
        return Live(console=self.console, get_renderable=self._live_view, transient=True)

    def show(self, event: Event) -> None:
        data, step = event.data, event.data.get("step") or ""
        if "progress" in data:
            self._counts = Progress.model_validate(data["progress"])
        self._show_step(event.event, step, data)
        match event.event:
            case "plan":
                self._show_new_plan(Plan.model_validate(data))
            case "verification":
                found = [Diagnostic(**each) for each in data["diagnostics"]]
                self.draw(render.gates(found))
                self._show_diagnostics(found)
            case "critique" if data["findings"]:
                self.draw(heading("Critic"), render.findings(data["findings"]))
            case "critique" if data.get("problem"):
                self.draw(heading("Critic", f"did not check the {data['stage']}", "bold yellow"))
                self.draw(columns((Text(" "), safe_text(data["problem"]))))
            case "recovery" if data["action"] in REPLAN_TITLES:
                self._show_replan(data)
            case "recovery" if data["action"] in RECOVERY_LABELS:
                self._print_step("warning", step, "", safe_text(RECOVERY_LABELS[data["action"]]))
            case "complete":
                self._show_completion(Run.model_validate(data))

    def join(self, run: Run) -> None:
        """Starts displaying a run part-way through, without its earlier events."""
        self._plan = run.plan
        if run.plan and self._show_plan:
            self.draw(_title(run.plan), render.source(run.plan.text))

    def ask(self, run: Run, waiting: Waiting) -> None:
        """Prints the question. For a review it prints the script first, unless already shown."""
        if waiting.kind == "review" and run.plan and not self._show_plan:
            self.draw(heading("Script"), render.source(run.plan.text))
        self.draw(questions.question(run, waiting))

    def _show_step(self, kind: str, step: str, data: dict[str, Any]) -> None:
        match kind:
            case "write":
                self._writes.add(step)
                self._begin(step, data["tool"], _without_tool_name(data["tool"], data["summary"]))
            case "tool_call" if self._is_read(data):
                self._begin(step, data["tool"], _short_arguments(data["args"]))
            case "tool_result" if self._is_read(data):
                status = "PASS" if data["ok"] else "FAIL"
                self._end(step, status, data["error"] or f"{data['ms']:.0f} ms")
            case "effect":
                whole = data["verdict"] == "PASS" and "Not checked:" not in data.get("note", "")
                self._end(step, data["verdict"], "read back" if whole else data["note"])
            case "withdrawn":
                self._end(step, "FAIL", data["note"])
            case "reused":
                self._begin(step, self._pending.get(step.partition("[")[0], ""), "")
                self._end(step, "PASS", "done by an earlier plan")
            case "refused":
                self._begin(step, data["tool"], _without_tool_name(data["tool"], data["summary"]))
                self._end(step, "FAIL", f"not sent: {data['note']}")
        tried = self._counts.total - self._counts.not_tried
        if kind in ("effect", "refused") and self._is_bulk and tried % WRITES_PER_COUNT == 0:
            self._print_step("pending", "", "", Text(render.counts(self._counts)))

    @property
    def _is_bulk(self) -> bool:
        return self._counts.total > MAX_LISTED_WRITES

    def _is_read(self, call: dict[str, Any]) -> bool:
        return call["purpose"] == "step" and call["step"] not in self._writes

    def _show_new_plan(self, plan: Plan) -> None:
        self._plan, self._has_heading = plan, False
        self._pending = {step.id: step.tool for step in plan.steps}
        self._writes.clear()
        self._shown_diagnostics.clear()
        self.draw(_title(plan))
        if self._show_plan:
            self.draw(render.source(plan.text))

    def _show_replan(self, recovery: dict[str, Any]) -> None:
        self._pending.clear()
        why = recovery["message"]
        if recovery["failure_class"] in ("plan_invalid", "forbidden"):
            why = why.partition("\n")[0]  # The rest repeats the diagnostics printed above.
        title = heading(REPLAN_TITLES[recovery["action"]], style="bold yellow")
        self.draw(title, columns((Text(" "), safe_text(why))))

    def _show_diagnostics(self, diagnostics: list[Diagnostic]) -> None:
        for found in diagnostics:
            if self._plan and found not in self._shown_diagnostics:
                self._shown_diagnostics.add(found)
                self.draw(render.diagnostic(found, self._plan.text))

    def _begin(self, step: str, tool: str, detail: str) -> None:
        self._pending.pop(step.partition("[")[0], None)
        self._running[step] = tool, detail

    def _end(self, step: str, status: str, note: str) -> None:
        tool, detail = self._running.pop(step, ("", ""))
        if status == "PASS" and self._is_bulk:
            return
        style = "dim" if status == "PASS" else render.ICONS[status][1]
        self._print_step(status, step, tool, safe_text(detail), safe_text(f"({note})", style))

    def _print_step(self, status: str, step: str, tool: str, *details: Text) -> None:
        if not self._has_heading:
            self._has_heading = True
            self.draw(heading("Steps"))
        self.draw(columns(step_line(status_icon(status), step, tool, *details)))

    def _show_completion(self, run: Run) -> None:
        self._pending.clear()
        for step in list(self._running):
            self._end(step, "UNKNOWN", "not settled")
        self._show_diagnostics(run.diagnostics)
        for missing in run.verdict.missing_checks if run.verdict and run.effects else ():
            if missing.startswith("goal: ") and run.outcome == "VERIFIED_SUCCESS":
                self.draw(heading("Not checked", missing, "bold yellow"))
        if run.preview:
            self.draw(heading("Would write"), render.asked_steps(run.preview))

    def _live_view(self) -> RenderableType:
        frame = self._spinner.render(self.console.get_time())
        assert isinstance(frame, Text)
        # Copy the dicts, because Live calls this from its own thread.
        running, pending = self._running.copy().items(), self._pending.copy().items()
        counts = [(Text(" "), Text(render.counts(self._counts), "bold"))] if self._is_bulk else []
        return columns(
            *counts,
            *(step_line(frame, step, tool, safe_text(detail)) for step, (tool, detail) in running),
            *(step_line(status_icon("pending"), step, tool) for step, tool in pending),
        )


def _title(plan: Plan) -> Text:
    source = SOURCE_LABELS.get(plan.source, plan.source)
    return heading("Plan", f"{source}, {counted(len(plan.steps), 'step')}")


def _without_tool_name(tool: str, summary: str) -> str:
    """If the summary is just the call, returns only its arguments."""
    is_call = summary.startswith(f"{tool}(") and summary.endswith(")")
    return summary[len(tool) + 1 : -1] if is_call else summary


def _short_arguments(args: dict[str, Any]) -> str:
    text = render.arguments({name: value for name, value in args.items() if value is not None})
    return text if len(text) <= MAX_ARGUMENTS_WIDTH else text[: MAX_ARGUMENTS_WIDTH - 1] + "…"
