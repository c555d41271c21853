"""A planner and an executor that believes what the tools say, with or without a critic."""

from collections import Counter
from contextlib import suppress
from typing import get_args

from pydantic import ValidationError

from sayso.core import events as e
from sayso.core.models.calls import MalformedReply, json_in, plan_in
from sayso.evaluation.architectures.baseline import BaselineContext, GaveUp, own_prompt
from sayso.evaluation.architectures.executor import trouble
from sayso.evaluation.attempts import Claim, claim_of
from sayso.language.eval import evaluator as ev
from sayso.language.syntax.parser import Invalid, ParsedPlan
from sayso.language.values import Value, literal_of, text_of
from sayso.planning.prompts.builder import prompt

_RUNTIME_ONLY = ("| `extract(", "| `delegate(", "| `remember(", "| `undo(", "Personal data")
"""Lines of the language's manual that hold only in Sayso. This planner reads all text itself."""


class _PlanFailed(Exception):
    def __init__(self, budget: str, told: str) -> None:
        super().__init__(told)
        self.budget = budget


async def plan_and_execute(
    desk: BaselineContext, *, retries: bool = True, critic: bool = False
) -> tuple[Claim, str]:
    return await _Planner(desk, retries, critic).work()


def _briefing(role: str) -> str:
    """Sayso's own prompt, but for its opening, which promises gates and read-backs."""
    rest = prompt(role).partition("\n\n")[2]
    rest = rest.replace("{defects}", ", ".join(get_args(e.Defect)))
    manual = prompt("language").splitlines()
    language = "\n".join(line for line in manual if not line.startswith(_RUNTIME_ONLY)).strip()
    return f"{own_prompt(role)}\n\n{rest}\n\n{language}"


class _Planner:
    def __init__(self, desk: BaselineContext, retries: bool, critic: bool) -> None:
        self._desk, self._retries, self._critic = desk, retries, critic
        budgets = desk.limits.model_dump(include={"revisions", "replans", "looks"})
        self._left = Counter(budgets if retries else {})
        self._variables: dict[str, Value] = {}
        self._ran = self._results_criticised = False

    async def work(self) -> tuple[Claim, str]:
        desk, log = self._desk, self._desk.hands.log
        system = f"{_briefing('planner')}\n\n{prompt('examples')}\n\n{desk.tools}"
        once = "" if self._retries else f"{own_prompt('one_shot')}\n\n"
        messages = [("system", system), ("user", once + desk.request)]
        while True:
            reply, seen = await desk.ask("planner", messages), len(log)
            try:
                return await self._try(reply)
            except _PlanFailed as setback:
                if self._left[setback.budget] < 1 or desk.hands.spent:
                    raise GaveUp(str(setback)) from None
                self._left[setback.budget] -= 1
                desk.attempt.replans = (desk.attempt.replans or 0) + 1
                told = _sections(
                    ("Calls that were made", "\n".join(log[seen:])),
                    ("Variables that your next plan can use", ", ".join(self._variables)),
                    ("What went wrong (plan only what is left to do)", str(setback)),
                )
                messages += [("assistant", reply or "(nothing)"), ("user", told)]

    async def _try(self, reply: str) -> tuple[Claim, str]:
        desk, plan = self._desk, self._parsed(reply)
        if self._critic:
            objections = await self._objections(plan, None)
            if not self._ran:
                desk.attempt.judged.append((plan, bool(objections)))
            if objections and self._left["revisions"]:
                raise _PlanFailed("revisions", objections)
        self._ran = True
        progress = await desk.hands.run(plan, self._variables)
        scope, end = progress.cursor.scope.items(), progress.end
        self._variables = {name: v for name, v in scope if v.known and not name.startswith("_")}
        if stopped := trouble(end):
            raise _PlanFailed("replans", f"Line {stopped[1]}: {stopped[0]}")
        if isinstance(end, ev.Replan):
            raise _PlanFailed("looks", f"The plan asked for a new one: {text_of(end.why)}")
        claim, text = claim_of(end)
        if isinstance(end, ev.Explain):
            claim, text = "done", await self._explained(end)
        if claim == "done" and self._critic and desk.hands.log and not self._results_criticised:
            objections = await self._objections(plan, text)
            if objections and self._left["replans"]:
                self._results_criticised = True
                raise _PlanFailed("replans", objections)
        return claim, text

    def _parsed(self, reply: str) -> ParsedPlan:
        try:
            return self._desk.hands.setting.rulebook.plan(plan_in(reply))
        except MalformedReply as malformed:
            raise _PlanFailed("revisions", str(malformed)) from None
        except Invalid as invalid:
            lines = (f"Line {d.line}: {d.message} {d.hint or ''}" for d in invalid.diagnostics)
            raise _PlanFailed("revisions", "\n".join(lines)) from None

    async def _explained(self, end: ev.Explain) -> str:
        asked = _sections(("Data", literal_of(end.data)), ("Task", text_of(end.instruction)))
        messages = [("system", prompt("explain")), ("user", asked)]
        return await self._desk.ask("reader", messages)

    async def _objections(self, plan: ParsedPlan, answer: str | None) -> str:
        """As in Sayso, a critic that is out of reach or makes no sense is skipped."""
        desk, lines = self._desk, enumerate(plan.text.splitlines(), 1)
        work = _sections(
            ("ParsedPlan", "\n".join(f"{number:>2} | {line}" for number, line in lines)),
            ("Calls that were made", "\n".join(desk.hands.log)),
            ("The plan has run. Its reply", "" if answer is None else answer or "(none)"),
        )
        system = f"{_briefing('critic')}\n\n{desk.tools}"
        try:
            asked = [("system", system), ("user", f"{desk.request}\n\n{work}")]
            data = json_in(await desk.ask("critic", asked))
        except (GaveUp, MalformedReply):
            return ""
        listed, findings = data.get("findings") if isinstance(data, dict) else data, []
        for each in listed if isinstance(listed, list) else ():
            with suppress(ValidationError):
                findings.append(e.CriticFinding.model_validate(each))
        return "\n".join(
            f"A critic objects: {f.sentence}" for f in findings if f.severity == "error"
        )


def _sections(*sections: tuple[str, str]) -> str:
    return "\n\n".join(f"## {title}\n{text}" for title, text in sections if text)
