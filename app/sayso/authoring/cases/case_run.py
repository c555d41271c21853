"""Runs one case through the real driver, on ports that answer from the case, in virtual time."""

import json
import time
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from typing import Literal, NoReturn

from sayso.authoring.cases.canned import Canned, answer_to
from sayso.authoring.cases.cases import REQUESTER, LoadedCase
from sayso.contracts.budget import Balance, Charge
from sayso.contracts.contract import Frozen
from sayso.contracts.messages import ToolReply
from sayso.contracts.roles import User
from sayso.contracts.rulebook import Rulebook
from sayso.core import events as e
from sayso.core.commands import AcquireLock, CallModel, CallTool, PlanProposal
from sayso.core.fold import apply, fold
from sayso.core.outcomes import FailureClass, Status
from sayso.core.plan.adopt import persons_plan
from sayso.core.request import Request
from sayso.core.state import RunState
from sayso.core.steps.tool_replies import receive
from sayso.language.eval.evaluator import CallFailure
from sayso.policy.wrapping import sent_arguments
from sayso.privacy.screening import Detect, RunDetector, Screen
from sayso.runtime.engine.clock import VirtualClock
from sayso.runtime.engine.driver import Driver
from sayso.runtime.engine.locks import LockHandle
from sayso.runtime.engine.ports import Ports

_SLIPS = frozenset({"unknown_name", "unknown_field", "bad_arguments", "evaluation_error"})


class Observed(Frozen):
    call: Literal["allowed", "refused"] = "allowed"
    because: str = ""  # Why it was refused, or got its verdict.
    is_slip: bool = False  # Whether something went wrong, where no rule said no.
    approvers: tuple[str, ...] = ()
    approvals: int = 0  # How many yeses it took.
    verdict: Status | None = None


class IncompleteCase(Exception):
    """The case lacks something that the run needs. The message says what."""


class _Seen(Exception):
    """The case has shown all that it asks about."""


class CaseRun(Ports):
    def __init__(self, loaded: LoadedCase, rulebook: Rulebook, detect: Detect) -> None:
        self._loaded, self._detector = loaded, RunDetector(detect)
        now = loaded.case.now.timestamp() if loaded.case.now else time.time()
        super().__init__(self._start(rulebook, now), VirtualClock(now), {rulebook.digest: rulebook})
        self._observed, self._is_sent = Observed(), False

    def _start(self, rulebook: Rulebook, now: float) -> RunState:
        case, screen = self._loaded.case, Screen(self._detector)
        request = Request(intent=screen(case.intent or case.call), plan=screen(case.call))
        screen(case.user, "id")
        screen.claims(case.claims)
        started = e.Started(
            run_id="run_case",
            conversation_id="con_case",
            trace_id="0" * 32,
            user=User(id=case.user, roles=case.roles, claims=case.claims),
            request=request,
            personal=screen.found,
            today=datetime.fromtimestamp(now, UTC).date().isoformat(),
            rulebook=rulebook.digest,
        )
        return fold([e.LoggedEvent(1, now, started)])

    async def observe(self) -> Observed:
        """Everyone who is asked says yes. Raises `IncompleteCase`."""
        run = self.run
        with suppress(_Seen):
            while not run.end:
                await Driver(self).drive("blameless")
                if waiting := run.waiting:
                    by = f"approver {run.seq}" if waiting.by else run.start.user.id
                    yes = e.Decided(digest=waiting.digest, action="approve", by=by)
                    apply(run, e.LoggedEvent(run.seq + 1, run.at, yes))
        if run.end and any(step.effect == "write" for step in run.planned.steps):
            raise IncompleteCase(f"The plan ended {run.end.outcome} before it came to its write.")
        return self._observed

    def recorded(self, logged: e.LoggedEvent) -> None:
        match logged.event:
            case e.Waiting(wait="in_doubt", steps=steps):
                self._end(verdict="UNKNOWN", because=" ".join(steps[0].reasons))
            case e.Waiting(permissions=permissions):
                seen = self._observed
                asked = dict.fromkeys((*seen.approvers, *(permissions or [REQUESTER])))
                self._note(approvers=tuple(asked), approvals=seen.approvals + 1)
            case e.Settled(verdict=verdict, note=note):
                self._end(verdict=verdict, because=note)
            case e.Recovered() as stop if self.run.stops:
                self._refused(stop)

    def _refused(self, stop: e.Recovered) -> NoReturn:
        events = [logged.event for logged in self.run.journal]
        found = (d for each in events if isinstance(each, e.Verified) for d in each.diagnostics)
        errors = [each for each in (*found, *stop.diagnostics) if each.severity == "error"]
        unmet = (a.error for a in events if isinstance(a, e.Answered) and a.reply == "invalid")
        words = [each.message for each in errors] or [stop.message]
        words += (f"Its contract {each}." for each in unmet)
        is_slip = stop.failure_class == FailureClass.EVALUATION_ERROR or (
            bool(errors) and all(each.code in _SLIPS for each in errors)
        )
        self._end(call="refused", because=" ".join(dict.fromkeys(words)), is_slip=is_slip)

    async def call_tool(self, command: CallTool) -> list[e.Event]:
        tool, args = command.tool, command.called.args
        if isinstance(failure := sent_arguments(command.policy, tool, args), CallFailure):
            return receive(command, ToolReply("refused", failure.message), 0)
        canned = self._answer(command) if tool.is_write else self._read(command)
        events = receive(command, canned.reply(tool), 0, self._detector)
        answer = events[0]
        # Otherwise a slip in the case would pass for a refusal by the contract.
        if isinstance(answer, e.Answered) and answer.reply == "invalid" and len(events) == 1:
            what = "The `answer`" if tool.is_write else "The canned read"
            found = () if tool.contract.parse else tool.output.mismatches(canned.result)
            all_ = (": ".join(filter(None, [".".join(map(str, at)), why])) for at, why in found)
            cause = "; ".join(all_) or answer.error
            raise IncompleteCase(f"{what} of {tool.name} cannot be used: {cause}.")
        return events

    def _read(self, command: CallTool) -> Canned:
        tool, args, loaded = command.tool, command.called.args, self._loaded
        found = answer_to(tool.name, args, loaded.after) if self._is_sent else None
        if found := found or answer_to(tool.name, args, loaded.reads):
            return found
        keywords = (f"{tool.plan_name(k)}={json.dumps(v)}" for k, v in args.items())
        where = "after" if self._is_sent else "reads"
        raise IncompleteCase(
            f"No canned read answers {tool.name}({', '.join(keywords)}). Add it under `{where}`."
        )

    def _answer(self, command: CallTool) -> Canned:
        self._is_sent, tool = True, command.tool
        if self._loaded.case.expect.verdict is None:
            raise _Seen
        rulebook, contract = command.policy.rulebook, tool.contract
        sources = filter(None, (contract.after, contract.ensure, *contract.expect.values()))
        if not self._loaded.answer and (
            contract.parse
            or (tool.output.source and not tool.is_rest)
            or any("result" in rulebook.expression(each).names for each in sources)
        ):
            raise IncompleteCase(f"The verdict depends on what {tool.name} says. Give an `answer`.")
        return self._loaded.answer or Canned("")

    def _note(self, **seen: object) -> None:
        self._observed = self._observed.model_copy(update=seen)

    def _end(self, **seen: object) -> NoReturn:
        self._note(**seen)
        raise _Seen

    async def find_plan(self, by_model: PlanProposal | None) -> PlanProposal | e.Event:
        return persons_plan(self.run) or e.Unmatched()

    async def acquire_lock(self, command: AcquireLock) -> tuple[e.Claimed, LockHandle]:
        return e.Claimed(step=command.step, id=command.id), LockHandle()

    async def balance(self, charge: Charge, now: float) -> Balance:
        """What the case has `spent` counts as spent just now."""
        used = self._loaded.case.spent.get(charge.budget, Decimal(0))
        frees_at = now + charge.seconds if charge.amount <= (charge.max or 0) else None
        return Balance(account=charge.account, used=used, frees_at=frees_at, wanted=charge.amount)

    async def find_undo(self) -> e.UndoFound:
        return e.UndoFound(of=None, writes=())

    async def prompt(self, command: CallModel) -> NoReturn:
        raise IncompleteCase("A case cannot ask a model.")

    async def call_model(self, command: CallModel, *_: object) -> NoReturn:
        await self.prompt(command)
