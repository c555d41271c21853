"""Makes one write between reads, and finds out which reads are worth making."""

import asyncio
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from sayso.authoring.drill.direct_client import Scope
from sayso.authoring.drill.injector import fake_acknowledgement
from sayso.authoring.learn import data
from sayso.authoring.learn.inference.proof import wrong_arguments
from sayso.authoring.learn.jobs import is_pending, starts_a_job
from sayso.authoring.learn.probes import Probe, Probes, attempted
from sayso.authoring.learn.samples import Reads, Sample, expression
from sayso.authoring.learn.study import Study
from sayso.authoring.learn.trials.trial_client import TrialClient
from sayso.contracts.messages import ToolReply
from sayso.language.eval.evaluator import CallFailure
from sayso.language.values import Value, lift
from sayso.policy import guard
from sayso.policy.context import CallContext, with_status

PATIENCE_SECONDS = 1.5
"""How long a write may take to show, unless its answer names a job or its contract has `settle`."""
JOB_SECONDS = 30
MAX_KEPT_PROBES = 8


class Observer:
    def __init__(self, caller: TrialClient, probes: dict[str, Probes]) -> None:
        self._caller, self._replay, self._probes = caller, caller.replay, probes
        self.restless: set[str] = set()
        """The reads whose answers changed when nothing was written."""

    async def observe(self, study: Study, call: CallContext, sample: Sample) -> None:
        """Fills the sample in. If its write is acknowledged, the study gets it."""
        exploring = study.is_exploring
        probes = self._candidates(study, sample) if exploring else study.probes
        self._plan_drill(study, sample)
        await self._caller.read(self._earlier(study, probes, sample), sample.before)
        await self._caller.read(self._later(study, probes, sample, dropped=True), sample.before)
        if unmet := self._unmet(call, sample):
            sample.reply = ToolReply("refused", unmet)
            return
        sample.reply, result = await self._caller.call(call)
        sent = time.monotonic()
        if isinstance(result, CallFailure):
            if sample.reply.kind == "ok":
                sample.reply = ToolReply("error", result.message)
            return
        sample.scope = with_status(sample.scope, sample.reply.status) | {"result": result}
        if exploring:
            probes += (each for each in self._candidates(study, sample) if each.needs_result)
            probes += [replace(p, is_bare=True) for p in probes if p.read.route and not p.each]
        await self._settle(study, probes, sample, sent)
        if exploring:
            probes = await self._steady([p for p in probes if self.tells(p, sample)], sample)
            study.explored(probes[:MAX_KEPT_PROBES])
        study.add(sample)

    async def state(self, study: Study, sample: Sample, until: Callable[[Reads], bool]) -> Reads:
        """Reads the sample's records anew. It gives a slow server time to meet the condition."""
        sources = [*self._earlier(study, study.probes, sample)]
        sources += self._later(study, study.probes, sample)
        deadline = time.monotonic() + (3 * study.seconds if study.is_slow else 0)
        while not until(reads := await self._caller.read(sources, {})):
            if time.monotonic() >= deadline:
                break
            await asyncio.sleep(0.05)
        return reads

    def tells(self, probe: Probe, sample: Sample) -> bool:
        """Whether the write changed what this read gives, or its result leads to a record."""
        if probe.is_bare:
            call, states = replace(probe, is_bare=False).later, (sample.before, sample.after)
            if any(self._replay.data(call, sample.scope, each) is not None for each in states):
                return False
        after = self._replay.value(attempted(probe.later), sample.scope, sample.after)
        if after is None or probe.needs_result:
            return after is not None and after.data is not None
        before = self._replay.value(attempted(probe.earlier), sample.scope, sample.before)
        return before is not None and before != after

    def _candidates(self, study: Study, sample: Sample) -> list[Probe]:
        found = self._probes[sample.tool.agent].for_sample(sample, wide=study.explorations > 0)
        return [each for each in found if each.read.tool.name not in self.restless]

    def _plan_drill(self, study: Study, sample: Sample) -> None:
        if not study.needs_drill or sample.repeats:
            return
        for path, args in wrong_arguments(sample):
            sample.wrong.append((path, self._replay.with_args(sample, args)))
        others = [each for each in study.samples if each.args != sample.args]
        if "result" not in self._replay.names(expression(study.keys.get("after", "None"))):
            others += study.samples  # With equal arguments, its record would be the right one.
        if other := next(iter(others), None):
            reply = fake_acknowledgement(other.reply, other.args, sample.args)
            result = self._caller.client.result(sample.tool, reply, sample.scope)
            sample.faked = result if isinstance(result, Value) else None

    def _earlier(
        self, study: Study, probes: list[Probe], sample: Sample
    ) -> Iterator[tuple[str, Scope]]:
        yield from ((attempted(p.earlier), sample.scope) for p in probes if not p.needs_result)
        if before := study.keys.get("before"):
            scopes = (sample.scope, *(scope for _, scope in sample.wrong))
            yield from ((before, scope) for scope in scopes)

    def _later(
        self, study: Study, probes: list[Probe], sample: Sample, *, dropped: bool = False
    ) -> Iterator[tuple[str, Scope]]:
        yield from ((attempted(probe.later), sample.scope) for probe in probes)
        if after := (keys := study.keys).get("after"):
            scopes = [sample.scope, *({**sample.scope, "args": s["args"]} for _, s in sample.wrong)]
            if dropped and sample.faked is not None:
                scopes.append({**sample.scope, "result": sample.faked})
            for scope in scopes:
                yield expression(after), self._replay.scope_before(keys, scope, sample.before) or {}

    def _unmet(self, call: CallContext, sample: Sample) -> str | None:
        """The user's own `require` holds here too."""
        source = call.tool.contract.before or "None"
        before = self._replay.value(source, sample.scope, sample.before) or lift(None)
        unmet = (message for message, holds in guard.preconditions(call, before) if not holds)
        return next((f"its contract requires that {message}" for message in unmet), None)

    async def _settle(self, study: Study, probes: list[Probe], sample: Sample, sent: float) -> None:
        """Reads until the write shows, for as long as it may need."""
        is_job = starts_a_job(sample)
        patience = max(PATIENCE_SECONDS, 3 * study.seconds, sample.tool.contract.settle or 0)
        if study.explorations and not (study.is_slow or sample.tool.contract.settle):
            patience = 0
        if sample.repeats:  # It may well change nothing.
            patience = min(patience, 2 * study.seconds)
        sources = list(self._later(study, probes, sample))
        first = True
        while True:
            began = time.monotonic() - sent
            sample.after = await self._caller.read(sources, {})
            jobs = [self._job(probe, sample) for probe in probes] if is_job else []
            running = any(map(is_pending, jobs))
            if not running and (any(jobs) or self._shows(study, probes, sample)):
                if any(jobs):  # A read beside the job's may have come just before its end.
                    sample.after = await self._caller.read(sources, {})
                sample.seconds = began
                study.is_slow |= is_job or not first
                return
            if began >= (JOB_SECONDS if running else 4 * patience if is_job else patience):
                return
            first = False
            await asyncio.sleep(max(0.03, began))

    def _job(self, probe: Probe, sample: Sample) -> Any:
        return probe.needs_result and self._replay.data(probe.later, sample.scope, sample.after)

    def _shows(self, study: Study, probes: list[Probe], sample: Sample) -> bool:
        if "ensure" in (keys := study.keys) and (study.is_slow or study.has_own_ensure):
            return bool(self._replay.verdict(keys, sample.scope, sample.before, sample.after))
        return any(self.tells(probe, sample) for probe in probes)

    async def _steady(self, probes: list[Probe], sample: Sample) -> list[Probe]:
        """Drops each read that gives another answer every time, since it may change things."""
        states = [sample.after]
        for _ in range(2):
            sources = ((attempted(probe.later), sample.scope) for probe in probes)
            states.append(await self._caller.read(sources, {}))
            moving = [probe for probe in probes if self._moved(probe, sample, *states[-2:])]
            if not moving:
                sample.after |= states[-1]
                return probes
        self.restless.update(probe.read.tool.name for probe in moving)
        return [probe for probe in probes if probe.read.tool.name not in self.restless]

    def _moved(self, probe: Probe, sample: Sample, *states: Reads) -> bool:
        one, other = (self._replay.data(probe.later, sample.scope, reads) for reads in states)
        return bool(data.stable(one) != data.stable(other))
