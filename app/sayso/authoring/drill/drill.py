"""Mutation testing for contracts: runs one plan once for each of its writes under each fault."""

import asyncio
import secrets
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import get_args

from sayso.agents.agents import connect
from sayso.authoring.drill.direct_client import policy_context
from sayso.authoring.drill.injector import Fault, FaultTarget, Injector, SentWrite
from sayso.authoring.drill.mutations import SeenCall, ValuePath, leaf_paths
from sayso.authoring.drill.trials import DrillReport, DrillTrial, Result, judge
from sayso.authoring.drill.unattended import DrillError, run_unattended, scratch_service
from sayso.authoring.operator_account import with_operators_accounts
from sayso.config.loader import load_configuration
from sayso.contracts.configuration import Configuration
from sayso.contracts.roles import User
from sayso.contracts.rulebook import Rulebook
from sayso.core.request import MAX_INTENT, MAX_PLAN, Request
from sayso.core.writes.preview import base_step
from sayso.language.syntax.parser import identifier
from sayso.runtime.ports import Servers
from sayso.runtime.service import Service
from sayso.store.journal.journal import MAX_ID_LENGTH
from sayso.views.schemas import RunView

MAX_CHANGED_VALUES = 20  # Per argument. Each costs one run of the plan.


async def drill(
    path: Path,
    plan: str,
    *,
    intent: str | None = None,
    roles: Sequence[str] | None = None,
    user: str | None = None,
    restart: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> DrillReport:
    """Sends real writes. By default the plan's text is the intent, and the user has every role."""
    configuration = load_configuration(path).model_copy(update={"playbooks": {}})
    roles = tuple(roles or configuration.roles)
    for role in roles:
        if role not in configuration.roles:
            known = ", ".join(configuration.roles) or "none"
            raise DrillError(f"{path} has no role {role!r}. Its roles: {known}.")
    intent = plan.strip()[:MAX_INTENT] if intent is None else intent
    limits = ("plan", plan, MAX_PLAN), ("intent", intent, MAX_INTENT), ("user", user, MAX_ID_LENGTH)
    for name, text, limit in limits:
        if text is not None and not (text.strip() and len(text) <= limit):
            raise DrillError(f"The {name} must have 1 to {limit:,} characters.")
    request = Request(intent=intent, plan=plan)
    if restart and not any(agent.command for agent in configuration.agents.values()):
        raise DrillError(f"{path} has no agent with a command, so there is nothing to restart.")
    async with AsyncExitStack() as stack:
        agents = with_operators_accounts(configuration.agents)
        start = partial(connect, agents, path.parent.absolute())
        shared = None if restart else await stack.enter_async_context(start())
        servers = start if shared is None else lambda: nullcontext(shared)
        runner = _DrillRunner(configuration, servers, request, roles, user)
        run, clean = await runner.run(None)
        writes = _drillable(run, clean)
        targets = [target for write in writes for target in _targets(write)]
        trials: list[DrillTrial] = []
        for target in targets:
            progress(len(trials), len(targets))
            run, injector = await runner.run(target, clean.seen)
            sent = injector.writes.get(target.clean.intent.id)
            trials.append(judge(target, sent, run.answer or ""))
    configured = {t.name for t in Rulebook.of(configuration, {}).tools.values() if t.is_write}
    return DrillReport(
        baseline={write.intent.step: write.verdicts[-1] for write in writes},
        trials=tuple(trials),
        counts={name: sum(each.result == name for each in trials) for name in get_args(Result)},
        undrilled=tuple(sorted(configured - {write.tool.name for write in writes})),
        untried={write.intent.step: count for write in writes if (count := _untried(write))},
        left_behind=dict(runner.left_behind),
    )


def _drillable(run: RunView, clean: Injector) -> list[SentWrite]:
    """The writes of the run without faults. In a loop, only the first is drilled."""
    settled = all(
        write.acknowledgement
        and (write.verdicts[-1:] == ["PASS"] or not write.tool.contract.ensure)
        for write in clean.writes.values()
    )
    if not settled or run.outcome not in ("VERIFIED_SUCCESS", "ANSWERED", "UNKNOWN"):
        raise DrillError(
            f"The plan must work before it is drilled. With no fault it ended {run.outcome}.\n"
            f"{run.answer}"
        )
    first: dict[str, SentWrite] = {}
    for write in clean.writes.values():
        first.setdefault(base_step(write.intent.step), write)
    if not first:
        raise DrillError("The plan made no write, so there is nothing to drill.")
    return list(first.values())


def _targets(write: SentWrite) -> Iterator[FaultTarget]:
    for fault in Fault:
        if fault is Fault.CHANGED:
            for paths in _changeable_paths(write):
                yield from (FaultTarget(write, fault, path) for path in paths[:MAX_CHANGED_VALUES])
        else:
            yield FaultTarget(write, fault)


def _untried(write: SentWrite) -> int:
    return sum(len(paths[MAX_CHANGED_VALUES:]) for paths in _changeable_paths(write))


def _changeable_paths(write: SentWrite) -> list[list[ValuePath]]:
    """The paths of the values in each argument, except the bound and the `unchecked` ones."""
    given = (name for name in write.args if identifier(name) not in write.tool.bound)
    paths = (leaf_paths(write.args, name) for name in given)
    return [[path for path in each if not write.tool.is_unchecked(path)] for each in paths]


@dataclass(frozen=True)
class _DrillRunner:
    configuration: Configuration
    servers: Callable[[], AbstractAsyncContextManager[Servers]]
    request: Request
    roles: tuple[str, ...]
    user_id: str | None
    left_behind: Counter[str] = field(default_factory=Counter)

    async def run(
        self, target: FaultTarget | None, seen: Sequence[SeenCall] = ()
    ) -> tuple[RunView, Injector]:
        """Runs the plan on a new journal, so that a write left in doubt affects no later trial."""
        user = User(id=self.user_id or f"drill-{secrets.token_hex(6)}", roles=self.roles)

        async def cancel_when_done(service: Service, run_id: str) -> None:
            await injector.done.wait()  # Later writes would show nothing.
            await service.cancel(user, run_id)

        async with self.servers() as servers:
            policy = policy_context(self.configuration, servers, user)
            injector = Injector(servers, policy, target, seen)
            try:
                # Trials repeat and alter writes, which a budget would soon refuse.
                unlimited = self.configuration.model_copy(update={"budgets": {}})
                async with scratch_service(unlimited, injector, injector.watch) as service:
                    run = await service.start(user, self.request)
                    canceller = asyncio.create_task(cancel_when_done(service, run.id))
                    try:
                        run = await run_unattended(service, user, run, injector)
                    finally:
                        canceller.cancel()
                await injector.end_fault()
            finally:
                self.left_behind.update(await injector.clean_up())
        return run, injector
