"""How plans, diagnostics and results look. All text goes in as `Text`, so none of it is markup."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.progress import Progress
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text

from sayso.cli.ui.text import one_line, printable
from sayso.client.models import AskedStep, Diagnostic, Run, Step

GATES = ("feasibility", "safety", "authorization")
MARKS = {
    "PASS": ("✓", "green"),
    "FAIL": ("✗", "red"),
    "UNKNOWN": ("?", "yellow"),
    "warning": ("!", "yellow"),
    "pending": ("○", "dim"),
}
OUTCOME_COLOURS = {
    **dict.fromkeys(("VERIFIED_SUCCESS", "ANSWERED", "PLANNED"), "green"),
    **dict.fromkeys(("UNKNOWN", "NEEDS_INPUT", "REJECTED", "CANCELLED", "EXPIRED"), "yellow"),
}
PAGE_WIDTH = 10_000
"""Off a terminal, lines are not wrapped."""


def console(*, stderr: bool = False) -> Console:
    made = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not made.is_terminal:
        made.width = PAGE_WIDTH
    return made


def draw(on: Console, *parts: RenderableType) -> None:
    for part in parts:
        if on.is_terminal:
            on.print(part)
            continue
        for line in on.render_lines(part, pad=False):  # A table pads its cells.
            on.out("".join(segment.text for segment in line).rstrip())


@contextmanager
def bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """On a terminal only. Tell it how many are done, and of how many."""
    on = console(stderr=True)
    with Progress(console=on, transient=True, disable=not on.is_terminal) as shown:
        task = shown.add_task(title, total=None)
        yield lambda done, total: shown.update(task, completed=done, total=total)


def said(text: str, style: str = "") -> Text:
    return Text(one_line(text), style)


def mark(status: str) -> Text:
    return Text(*MARKS[status])


def heading(title: str, note: str = "", style: str = "bold") -> Text:
    return Text.assemble("\n", (title, style), "  ", said(note, "dim"))


def hanging(*rows: tuple[Text, RenderableType]) -> Table:
    """Rows whose second part wraps beside the first."""
    grid = Table.grid(padding=(0, 1))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for row in rows:
        grid.add_row(*row)
    return grid


def source(plan: str, only: int | None = None) -> Table:
    text = printable(plan).expandtabs(4).rstrip()
    lines = Syntax("", "python", theme="ansi_dark").highlight(text).split("\n")
    rows = []
    for number, line in enumerate(lines, 1):
        line.no_wrap, line.justify = False, "default"
        if only in (None, number):
            rows.append((Text(f"{number:>4} │", "dim"), line))
    return hanging(*rows)


def arguments(args: dict[str, Any]) -> str:
    return ", ".join(
        f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in args.items()
    )


def step_line(sign: Text, step: str, tool: str, *details: Text) -> tuple[Text, Text]:
    label = Text.assemble("  ", sign, " ", said(step, "dim"), " " * (3 - len(step)))
    return label, Text("  ").join([said(tool, "cyan"), *filter(None, details)])


def steps(planned: Sequence[Step], diagnostics: Iterable[Diagnostic]) -> Table:
    refused = {each.step for each in diagnostics if each.code == "unknown_tool"}
    unknown = {step.tool for step in planned if step.id in refused}
    rows = []
    for step in planned:
        notes = [f"line {step.line}"]
        notes += [f"after {', '.join(step.depends_on)}"] if step.depends_on else []
        effect = Text(step.effect, "magenta" if step.effect == "write" else "")
        if step.tool in unknown:  # The API has only `read` and `write` to call it.
            effect = Text("no such tool", "red")
        risks = said(", ".join(step.risks), "yellow")
        details = effect, said(", ".join(notes), "dim"), risks
        rows.append(step_line(mark("pending"), step.id, step.tool, *details))
    return hanging(*rows)


def gates(diagnostics: Sequence[Diagnostic]) -> Text:
    line, unread = heading("Gates"), any(each.code == "syntax" for each in diagnostics)
    for gate in GATES:
        found = {each.severity for each in diagnostics if each.gate == gate}
        clean = "pending" if unread else "PASS"
        status = "FAIL" if "error" in found else "warning" if found else clean
        line += Text.assemble(mark(status), f" {gate}  ")
    return line


def diagnostic(found: Diagnostic, plan: str, name: str = "plan") -> Group:
    colour = "bold red" if found.severity == "error" else "bold yellow"
    place = f"{name}:{found.line}" if found.line else name
    label = said(f"{found.severity}[{found.code}]:", colour)
    parts: list[RenderableType] = [
        Text.assemble("\n", said(f"{place}:", "bold"), " ", label, " ", said(found.message))
    ]
    if found.line:
        parts.append(source(plan, only=found.line))
    if found.hint:
        parts.append(hanging((Text("     = hint:", "cyan"), Text(printable(found.hint)))))
    return Group(*parts)


def asked(shown: Iterable[AskedStep]) -> Table:
    """All that an approval covers, so nothing here is cut short."""
    rows = []
    for step in shown:
        call = Text.assemble(said(step.tool, "cyan"), said(f"({arguments(step.args)})", "dim"))
        lines = [said(step.summary, "bold")]
        if call.plain != lines[0].plain:  # With no `summary` in its contract, the call is one.
            lines.append(call)
        lines += (said(reason, "yellow") for reason in step.reasons)
        rows.append((Text.assemble("  ", said(step.id, "dim"), " "), Text("\n").join(lines)))
    return hanging(*rows)


def findings(found: Iterable[dict[str, Any]]) -> Table:
    rows = []
    for each in found:
        sign = mark("FAIL" if each["severity"] == "error" else "warning")
        text = "The critic finds {defect} at {evidence}. {requirement} {suggestion}".format(**each)
        rows.append((Text.assemble("  ", sign), said(text)))
    return hanging(*rows)


def outcome(run: Run) -> Text:
    name, passed = str(run.outcome), sum(each.verdict == "PASS" for each in run.effects)
    writes = f"{passed} of {len(run.effects)} writes verified" if run.effects else "nothing written"
    if run.not_tried and run.effects:
        writes = printable(run.changes.rstrip("."))
    elif run.not_tried and run.not_tried.count:
        writes += f", {run.not_tried.count} not tried"
    style = f"bold {OUTCOME_COLOURS.get(name, 'red')}"
    return heading(name, f"{writes} · {run.usage.seconds:.2f} s · {run.id}", style)
