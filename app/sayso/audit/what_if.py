"""What other rules would have made of a past run.

The real coordinator runs it again with the journal for a world, once under its own rules and once
under the new ones. Only what differs between the two is reported.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from sayso.audit.archive import PastRun
from sayso.audit.narration import quoting
from sayso.audit.recording import Recording
from sayso.contracts.configuration import Configuration
from sayso.contracts.contract import Frozen
from sayso.contracts.messages import ToolDefinition
from sayso.contracts.rulebook import Rulebook
from sayso.core import events as e
from sayso.core.commands import (
    AcquireLock,
    CallModel,
    CallTool,
    Command,
    FindUndo,
    PlanProposal,
    ProposePlan,
    Record,
    Sleep,
)
from sayso.core.decide import decide
from sayso.core.fold import apply, fold
from sayso.core.outcomes import FailureClass
from sayso.core.plan.adopt import adopt

Kind = Literal["stopped", "held", "unverified", "cannot_tell", "freed"]
AnEvent = TypeVar("AnEvent", bound=e.Event)

_RULE_OF = {
    FailureClass.INVALID_ANSWER: "expect",
    FailureClass.FALSE_ACKNOWLEDGEMENT: "ensure",
    FailureClass.WRITE_FAILED: "ensure",
    FailureClass.TOOL_BUDGET: "limits",
    FailureClass.TIME_BUDGET: "limits",
}


class Difference(Frozen):
    kind: Kind
    step: str | None
    rule: str
    """Such as `gates`, `guard`, `require`, `expect`, `ensure` or `approval`."""
    why: str


class WhatIfResult(Frozen):
    run_id: str
    user: str
    intent: str
    outcome: str | None
    differences: tuple[Difference, ...]


def what_if(past: PastRun, configuration: Configuration, *, clear: bool = False) -> WhatIfResult:
    rulebook = _rulebook(past.rulebook, configuration)
    then, now = _Rerun(past, past.rulebook).play(), _Rerun(past, rulebook).play()
    found = [each for key, each in now.items() if key not in then]
    freed = [
        stop.model_copy(update={"kind": "freed"})
        for stop in then.values()
        if stop.kind == "stopped" and all(_lies_beyond(each, stop) for each in now.values())
    ]
    masked, run = past.masking(rulebook, clear=clear), past.run
    return WhatIfResult(
        run_id=run.id,
        user=run.start.user.id,
        intent=quoting(masked)(run.start.request.intent),
        outcome=run.end.outcome if run.end else None,
        differences=tuple(
            each.model_copy(update={"why": masked(each.why)}) for each in (*freed, *found)
        ),
    )


def _lies_beyond(obstacle: Difference, stop: Difference) -> bool:
    """Whether a run that meets this obstacle is known to get past what once stopped it."""
    if obstacle.kind == "cannot_tell":
        return stop.rule == "gates" or (obstacle.step, obstacle.rule) == (stop.step, "step")
    return obstacle.kind != "stopped" and (obstacle.kind, obstacle.rule) != ("held", "ensure")


def _rulebook(old: Rulebook, configuration: Configuration) -> Rulebook:
    """The new contracts over the journal's definitions.

    A tool that the journal never knew takes any arguments, so that a call to it is reported as
    missing from the journal and not as refused.
    """
    definitions, agents = old.definitions(), dict(configuration.agents)
    for tool in Rulebook.of(configuration, {}).tools.values():
        if tool.name not in old.tools:
            name, agent = tool.remote_name, agents[tool.agent]
            anything = ToolDefinition(name=name, input_schema={"additionalProperties": True})
            definitions.setdefault(tool.agent, {})[name] = anything
            unpinned = tool.contract.model_copy(update={"pin": None})
            agents[tool.agent] = agent.model_copy(update={"tools": agent.tools | {name: unpinned}})
    models = dict.fromkeys(old.models)  # The journal stands in for those that the run had.
    changed = configuration.model_copy(update={"agents": agents, "models": models})
    return Rulebook.of(changed, definitions)


@dataclass
class _Rerun:
    past: PastRun
    rulebook: Rulebook
    found: dict[tuple[Any, ...], Difference] = field(default_factory=dict)
    over: bool = False

    def __post_init__(self) -> None:
        first = self.past.journal[0]
        start = first.event.model_copy(update={"rulebook": self.rulebook.digest})
        self._run, self._now = fold([e.LoggedEvent(1, first.at, start)]), first.at
        self._recording = Recording(self.past)
        self._unused = [logged.event for logged in self.past.journal]

    def play(self) -> dict[tuple[Any, ...], Difference]:
        """Everything that stops or holds the run, as far as the journal can follow it."""
        run = self._run
        while not (self.over or run.end or run.stops):
            commands = decide(run, {self.rulebook.digest: self.rulebook}, self._now)
            seq = run.seq
            for command in commands:
                self._perform(command)
            if run.seq > seq or self.over:
                continue
            if run.waiting:
                self._decide(run.waiting)
            else:
                self._now = min(each.until for each in commands if isinstance(each, Sleep))
        return self.found

    def _perform(self, command: Command) -> None:
        match command:
            case Record(event):
                self._record(event)
            case CallTool(called):
                if (events := self._recording.answer(command)) is None:
                    self._lack(called)
                else:
                    self._record(called, *events)
            case AcquireLock(step=step, id=call_id):
                claimed = self._take(e.Claimed, lambda each: each.id == call_id)
                self._record(claimed or e.Claimed(step=step, id=call_id))
            case ProposePlan() if unmatched := self._take(e.Unmatched):
                self._record(unmatched)
            case ProposePlan():
                self._adopt()
            case CallModel():
                self._consult(command)
            case FindUndo():
                self._record(self._take(e.UndoFound) or e.UndoFound(of=None, writes=()))

    def _lack(self, called: e.Called) -> None:
        rule, need = "step", f"The plan would call {called.tool} here"
        if called.purpose in ("before", "after"):
            rule, need = "read", f"The new rules read {called.tool} {called.purpose} this step"
        why = f"{need}, and the journal holds no such call."
        self._note("cannot_tell", called.step, rule, why, called.tool)
        self.over = True

    def _consult(self, consult: CallModel) -> None:
        """A model says what it said then, although other rules may have changed its prompt."""
        prompted = self._take(e.Prompted, lambda each: each.id == consult.id)
        replied = self._take(e.Replied, lambda each: each.id == consult.id)
        if prompted and replied:
            self._record(prompted, replied)
            return
        if not self._run.wanted:  # Else the setback that it would hear of has been noted.
            why = f"The {consult.role} model would be asked, and the journal holds no such reply."
            self._note("cannot_tell", consult.step, "model", why, consult.id)
        self.over = True

    def _adopt(self) -> None:
        if (planned := self._take(e.Planned)) is None:
            self.over = True
            return
        verified = self._take(e.Verified, lambda each: each.version == planned.version)
        proposal = PlanProposal(planned.source, planned.text, planned.slots)
        described, verdict = adopt(
            self._run, self.rulebook, proposal, verified.down if verified else ()
        )
        goal = {"goal": planned.goal, "goal_by_model": planned.goal_by_model}
        self._record(described.model_copy(update=goal), verdict)

    def _decide(self, waiting: e.Waiting) -> None:
        """As its people did. Where they were not asked it is a yes, to see what comes after."""
        steps = {step.id for step in waiting.steps}
        asked = self._take(
            e.Waiting,
            lambda each: (
                (each.wait, each.by) == (waiting.wait, waiting.by)
                and any(step.id in steps for step in each.steps)
            ),
        )
        decision = asked and self._take(e.Decided, lambda each: each.digest == asked.digest)
        if decision:
            self._record(decision)
        elif waiting.wait != "in_doubt":
            self._record(e.Decided(digest=waiting.digest, action="approve", by=""))
        elif self._take(e.ReadBack, lambda each: each.step in steps):
            self._record(e.Decided(digest=waiting.digest, action="recheck", by=""))
        else:
            self.over = True

    def _take(
        self, kind: type[AnEvent], wanted: Callable[[AnEvent], bool] = lambda _: True
    ) -> AnEvent | None:
        """The journal's next such event. Each serves once."""
        for index, event in enumerate(self._unused):
            if isinstance(event, kind) and wanted(event):
                del self._unused[index]
                return event
        return None

    def _record(self, *events: e.Event) -> None:
        for event in events:
            for kind, step, rule, why, mark in self._obstacles(event):
                self._note(kind, step, rule, why, mark)
            apply(self._run, e.LoggedEvent(self._run.seq + 1, self._now, event))

    def _obstacles(self, event: e.Event) -> Iterator[tuple[Kind, str | None, str, str, Any]]:
        """The last of each tuple tells one obstacle from another, whatever their wording."""
        match event:
            case e.Recovered(
                action="stop" | "undo" | "revise" | "replan", failure_class=failure_class
            ):
                yield "stopped", *self._cause(event), failure_class
            case e.Waiting(wait=wait, by=by, steps=steps):
                rule = {"approval": "approval", "review": "gates", "in_doubt": "ensure"}[wait]
                for step in steps:
                    if step.reasons:
                        yield "held", step.id, rule, " ".join(step.reasons), by
            case e.Answered(reply="invalid", id=call_id) if call_id in self._run.writes:
                why = f"Its answer would have been withheld: {event.error}."
                yield "unverified", event.step, "expect", why, None
            case e.Settled(verdict="UNKNOWN", step=step, note=note):
                yield "unverified", step, "ensure", note, None

    def _cause(self, stop: e.Recovered) -> tuple[str | None, str, str]:
        run = self._run
        if run.plan and run.plan.verified and not run.plan.verified.ok:
            errors = [each for each in run.plan.verified.diagnostics if each.severity == "error"]
            return errors[0].step, "gates", " ".join(dict.fromkeys(each.message for each in errors))
        rule = _RULE_OF.get(stop.failure_class, stop.failure_class.value)
        if stop.failure_class in (FailureClass.GUARD_REFUSED, FailureClass.FORBIDDEN):
            required = any(each.code == "precondition" for each in stop.diagnostics)
            rule = "require" if required else "guard"
        if rule == "ensure":
            return stop.step, rule, "The journaled read-back does not satisfy `ensure`."
        return stop.step, rule, stop.message

    def _note(self, kind: Kind, step: str | None, rule: str, why: str, mark: Any) -> None:
        self.found[kind, step, rule, mark] = Difference(kind=kind, step=step, rule=rule, why=why)
