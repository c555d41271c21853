"""What each model is shown. Every prompt is built here, and leaves here masked.

The planner, the critic and the goal model see through the same eyes, which show no third party's
text. Only the reader sees that, and what it says is as untrusted as what it read.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib.resources import files
from typing import get_args

from sayso.contracts.configuration import Goal
from sayso.contracts.rulebook import Rulebook
from sayso.contracts.tool import Tool
from sayso.core import events as e
from sayso.core.end.verdict import status_of
from sayso.core.models import tasks
from sayso.core.outcomes import Status
from sayso.core.request import DialogueTurn
from sayso.core.selectors import given_names, goal_of, policy_context_of
from sayso.core.state import RunState
from sayso.language.values import Value, fields, load
from sayso.planning.prompts.renderer import PromptRenderer, renderer_for_reader
from sayso.planning.prompts.tool_list import describe_tools

Section = tuple[str, str | None]


class _Masked(str):
    """A section whose parts are masked already, apart from the planner's own words."""

    __slots__ = ()


def build_prompt(run: RunState, rulebook: Rulebook, task: tasks.Task) -> tuple[e.Message, ...]:
    """The stable part first, so that a provider can cache it."""
    eyes = _Eyes(run, rulebook)
    rounds: Iterable[tuple[str, str]] = ()
    match task:
        case tasks.PlanTask(goal):
            system = [prompt("planner"), prompt("language"), prompt("examples"), eyes.tools()]
            sections = [*eyes.situation(), *eyes.history(), *eyes.request(goal)]
        case tasks.GoalTask():
            system = [prompt("goal"), prompt("language"), eyes.tools(reads_only=True)]
            sections = [*eyes.situation(), *eyes.request(goal_of(run))]
        case tasks.CriticTask():
            critic = prompt("critic").replace("{defects}", ", ".join(get_args(e.Defect)))
            system = [critic, prompt("language"), eyes.tools()]
            sections = [*eyes.situation(), *eyes.request(goal_of(run)), *eyes.work(task)]
        case tasks.ExtractTask() | tasks.ExplainTask():
            sight, extracts = renderer_for_reader(run.vault), isinstance(task, tasks.ExtractTask)
            system = [prompt("extract" if extracts else "explain")]
            sections = [("Data", sight.show(task.data)), ("Task", sight.words(task.instruction))]
            if isinstance(task, tasks.ExtractTask):
                sections += [_wanted(task.fields), ("Your last reply was wrong", task.mistake)]
        case tasks.DelegateTask():
            sight = renderer_for_reader(run.vault)
            system = [prompt("delegate"), eyes.tools(reads_only=True, agent=task.agent)]
            sections = [("Objective", sight.words(task.objective)), _wanted(task.fields)]
            sections.append(("Calls that you have left", str(task.calls_left)))
            rounds = [(reply, sight.show(outcome)) for reply, outcome in task.rounds]
    asked = "\n\n".join(
        f"## {title}\n{text if isinstance(text, _Masked) else run.vault.mask(text)}"
        for title, text in sections
        if text
    )
    messages = [e.Message(role="system", content="\n\n".join(system))]
    messages.append(e.Message(role="user", content=asked))
    for reply, outcome in rounds:
        messages.append(e.Message(role="assistant", content=reply))
        messages.append(e.Message(role="user", content=outcome))
    return tuple(messages)


@cache
def prompt(name: str) -> str:
    return (files(__package__) / "templates" / f"{name}.md").read_text("utf-8").strip()


def _wanted(wanted: Mapping[str, str]) -> Section:
    return "Fields to return", "\n".join(f"{name}: {kind}" for name, kind in wanted.items())


class _Eyes:
    def __init__(self, run: RunState, rulebook: Rulebook) -> None:
        self._run, self._rulebook = run, rulebook
        plans = (each.event for each in run.journal if isinstance(each.event, e.Planned))
        own_plans = "\n".join(plan.text for plan in plans if plan.source == "model")
        self._setting, self._sight = (
            policy_context_of(run, rulebook),
            PromptRenderer(run.vault, own_plans=own_plans),
        )

    def tools(self, *, reads_only: bool = False, agent: str | None = None) -> str:
        def offered(tool: Tool) -> bool:
            usable = tool.definition is not None and not tool.changed
            wanted = not (reads_only and tool.is_write) and agent in (None, tool.agent)
            return usable and wanted and self._setting.permissions.allow(tool.permission)

        run = self._run
        mentions = [run.start.request.intent, *run.plans_seen[-1:], *(s.told for s in run.setbacks)]
        mentions += (said.intent for said in run.start.context.dialogue[-2:])
        tools = list(filter(offered, self._rulebook.tools.values()))
        return describe_tools(tools, self._rulebook.instructions, "\n".join(mentions))

    def situation(self) -> Iterator[Section]:
        run = self._run
        yield "Earlier in this conversation", "\n".join(map(self._said, run.start.context.dialogue))
        names = given_names(run, self._setting, run.plan.planned.slots if run.plan else {})
        del names["user"]  # Its id and claims can be personal, and no plan needs them spelled out.
        always = ("memory", "shown", "it")
        known = {name: v for name, v in names.items() if name in always or v.data is not None}
        yield "Names that your plan can use", self._values(known)

    def request(self, goal: Goal) -> Iterator[Section]:
        yield "Constraints", "\n".join(f"- {each}" for each in goal.constraints)
        yield "This will be checked at the end", goal.success
        yield "Request", self._run.start.request.intent

    def history(self) -> Iterator[Section]:
        run = self._run
        if run.plan:
            whose = {"model": "Your last plan", "playbook": "The plan that was tried"}
            yield whose.get(run.plan.planned.source, "The user's own plan"), self._plan()
        yield "Writes already made (do not make them again)", self._writes()
        lines = (
            f"- {each.failure_class}{f' at {each.step}' if each.step else ''}: {each.told}".strip()
            for each in run.setbacks
        )
        wrong = _Masked(self._sight.message("\n".join(lines)))
        yield "What went wrong, oldest first (plan only what is left to do)", wrong

    def work(self, task: tasks.CriticTask) -> Iterator[Section]:
        assert self._run.plan
        steps = self._run.plan.planned.steps
        yield "Plan", self._plan()
        yield "Steps", "\n".join(f"{step.id}: {step.tool}, line {step.line}" for step in steps)
        yield "Writes made", self._writes()
        if task.results is not None:
            yield "The plan has run. Its results", self._values(task.results) or "(none)"
            yield "Its reply", self._sight.show(task.answer) if task.answer else None

    def _plan(self) -> str:
        assert self._run.plan
        planned = self._run.plan.planned
        text = planned.text if planned.source == "model" else self._run.vault.mask(planned.text)
        lines = enumerate(text.splitlines(), 1)
        return _Masked("\n".join(f"{number:>2} | {line}" for number, line in lines))

    def _values(self, values: Mapping[str, Value]) -> str:
        lines = (f"{name} = {self._sight.show(value)}" for name, value in values.items())
        return _Masked("\n".join(lines))

    def _said(self, said: DialogueTurn) -> str:
        lines = [f"User: {said.intent}"]
        if said.earlier_writes:
            lines.append(f"- ({said.earlier_writes} writes that are not listed)")
        for each in said.writes:
            line = self._write(each.tool, fields(load(each.args)), each.verdict or "UNKNOWN")
            lines.append(f"{line}, as an undo" if each.is_undo else line)
        if said.question:
            lines.append(f"You asked: {said.question}")
        lines.append(f"That run ended as {said.outcome}." if said.outcome else "It is unfinished.")
        return "\n".join(lines)

    def _writes(self) -> str:
        lines = []
        for write in self._run.writes.values():
            given = fields(write.scope["args"])
            args = {name: given[name] for name in write.intent.args}
            lines.append(self._write(write.intent.tool, args, status_of(write)))
        return _Masked("\n".join(lines))

    def _write(self, name: str, args: Mapping[str, Value], verdict: Status) -> str:
        words = {"PASS": "took effect", "FAIL": "failed", "UNKNOWN": "was sent, and is unverified"}
        tool = self._rulebook.tools.get(name)
        # Through `**`, a third party may have written an argument's name.
        shown = (
            f"{key}={self._sight.show(value)}"
            if not value.origin.marked or (tool and key in tool.parameters)
            else "..."
            for key, value in args.items()
        )
        return f"- {name}({', '.join(shown)}) {words[verdict]}"
