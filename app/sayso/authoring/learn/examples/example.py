"""One example plan, and what has gone wrong in it."""

import asyncio
from collections.abc import Callable

from sayso.authoring.learn import data
from sayso.authoring.learn.examples.plans import run_plan
from sayso.authoring.learn.examples.variation import Variation
from sayso.authoring.learn.samples import Sample
from sayso.authoring.learn.study import Study
from sayso.authoring.learn.trials.experiments import Experiments
from sayso.authoring.learn.trials.trial_client import TrialClient
from sayso.language.eval.evaluator import CallFailure, ToolCall
from sayso.language.syntax.parser import ParsedPlan
from sayso.language.values import Origin, Value, lift, lower, origin_of

MAX_CALLS = 2000  # In one round of one plan.
MAX_MESSAGE = 300


class Stopped(Exception):
    """The user has asked for an end."""


class Example:
    def __init__(self, name: str, plan: ParsedPlan, experiments: Experiments, caller: TrialClient):
        self._name, self._plan, self._experiments, self._caller = name, plan, experiments, caller
        self._tools = caller.replay.policy.rulebook.tools
        self._variation = Variation()
        self._writes: dict[str, Sample] = {}  # Of this round, by step.
        self._failures: dict[int, list[str]] = {}  # Line -> why, for each round that it failed.
        self._rounds = self._calls = 0
        calls = (call for statement in plan.body for call in statement.calls)
        self._steps = {call.step: call.tool for call in calls if self._is_write(call.tool)}

    @property
    def size(self) -> int:
        return len(self._steps)

    @property
    def studies(self) -> list[Study]:
        tools = (self._tools[name] for name in self._steps.values())
        return [self._experiments.study(tool) for tool in tools if tool.is_offered]

    @property
    def problems(self) -> list[str]:
        """A line that failed only with awkward values is not the plan's fault."""
        failures = sorted(self._failures.items())
        return [whys[0] for _, whys in failures if len(whys) > 1 or self._rounds == 1]

    async def run(
        self, report: Callable[[int, str], None], stop: asyncio.Event, *, awkward: bool
    ) -> None:
        self._variation.begin(awkward=awkward)
        self._writes, self._calls = {}, 0
        self._rounds += 1

        async def make(call: ToolCall) -> Value | CallFailure:
            if stop.is_set():
                raise Stopped
            if (step := call.step.partition("[")[0]) in self._steps:
                report(list(self._steps).index(step), call.tool)
            return await self._make(call)

        names = self._caller.replay.policy.names
        async for failed in run_plan(self._plan, names, self._is_write, make):
            place = f"{self._name}, line {failed.line}"
            why = " ".join(failed.why.split())[:MAX_MESSAGE].rstrip(".")
            if failed.is_cause:
                self._failures.setdefault(failed.line, []).append(f"{place}: {why}.")
            if failed.is_check:  # It may have counted on a number as written.
                self._variation.varies_numbers = False
            for tool in (self._tools[name] for name in failed.tools if self._is_write(name)):
                if tool.is_offered and not (study := self._experiments.study(tool)).failure:
                    study.failure = f"Its example at {place} did not run: {why}. Mend the plan."

    def _is_write(self, name: str) -> bool:
        return name in self._tools and self._tools[name].is_write

    async def _make(self, call: ToolCall) -> Value | CallFailure:
        self._calls += 1
        if (tool := self._tools.get(call.tool)) is None or not tool.is_offered:
            return CallFailure("it is not a listed tool that the server offers", answered=False)
        if self._calls > MAX_CALLS:
            return CallFailure(f"a plan may make {MAX_CALLS:,} calls", answered=False)
        given = {name: lower(value) for name, value in call.args.items()}
        args = self._variation.outgoing(tool, given)
        steps, tokens = origin_of(call.args.values()).steps, set(data.tokens(args))
        if not tool.is_write:
            _, result = await self._caller.call(self._caller.replay.context(tool, args))
            if isinstance(result, CallFailure):
                return result
            found = tokens.union(data.tokens(lower(result)))
            steps |= {step for step, write in self._writes.items() if write.fresh & found}
            return lift(self._variation.incoming(lower(result)), Origin(steps))
        parents = [w for step, w in self._writes.items() if step in steps or w.fresh & tokens]
        step = call.step.partition("[")[0]
        sample = await self._experiments.write(step, tool, args, self._variation, parents)
        if sample.reply.kind != "ok":
            return CallFailure(sample.reply.text or "it gave no reason", answered=False)
        self._writes[call.step] = sample
        return lift(self._variation.incoming(sample.result), Origin(frozenset({call.step})))
