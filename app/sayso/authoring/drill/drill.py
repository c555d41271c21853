"""Mutation testing for contracts: one plan, run once for each of its writes under each fault."""

import asyncio
import secrets
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, nullcontext
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from sayso.agents.agents import connect
from sayso.authoring.drill.injector import Aim, Fault, Injector, Sent
from sayso.authoring.drill.mutations import Place, Seen, leaves
from sayso.authoring.drill.trials import DrillReport, DrillTrial, judge, tally
from sayso.authoring.drill.unattended import Undrillable, run_unattended, scratch_service
from sayso.config.loader import load_configuration
from sayso.contracts.configuration import Configuration
from sayso.contracts.roles import User
from sayso.contracts.rulebook import Rulebook
from sayso.core.request import MAX_INTENT, MAX_PLAN, Request
from sayso.core.writes.preview import base_step
from sayso.language.syntax.parser import identifier
from sayso.policy.context import PolicyContext
from sayso.runtime.ports import Servers
from sayso.runtime.service import Service
from sayso.store.journal.journal import MAX_ID_LENGTH
from sayso.views.schemas import RunView

MAX_LEAVES = 20
"""Values of one argument that are changed. Each costs a run of the plan."""


async def drill(
    path: Path,
    plan: str,
    *,
    intent: str | None = None,
    roles: Sequence[str] = (),
    user: str | None = None,
    restart: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> DrillReport:
    """Sends real writes. By default the plan's text is the intent, and the user has every role."""
    configuration = load_configuration(path).model_copy(update={"playbooks": {}})
    for role in roles:
        if role not in configuration.roles:
            known = ", ".join(configuration.roles) or "none"
            raise Undrillable(f"{path} has no role {role!r}. Its roles: {known}.")
    intent = plan.strip()[:MAX_INTENT] if intent is None else intent
    limits = ("plan", plan, MAX_PLAN), ("intent", intent, MAX_INTENT), ("user", user, MAX_ID_LENGTH)
    for name, text, most in limits:
        if text is not None and not (text.strip() and len(text) <= most):
            raise Undrillable(f"The {name} must have 1 to {most:,} characters.")
    request = Request(intent=intent, plan=plan)
    if restart and not any(agent.command for agent in configuration.agents.values()):
        raise Undrillable(f"{path} has no agent with a command, so there is nothing to restart.")
    async with AsyncExitStack() as stack:
        start = partial(connect, configuration.agents, path.parent.absolute())
        shared = None if restart else await stack.enter_async_context(start())

        def servers() -> AbstractAsyncContextManager[Servers]:
            return start() if shared is None else nullcontext(shared)

        bench = _DrillRunner(
            configuration, servers, request, tuple(roles or configuration.roles), user
        )
        run, clean = await bench.run(None)
        writes = _drillable(run, clean)
        aims = [aim for write in writes for aim in _aims(write)]
        trials: list[DrillTrial] = []
        for aim in aims:
            progress(len(trials), len(aims))
            run, injector = await bench.run(aim, clean.seen)
            trials.append(judge(aim, injector.writes.get(aim.clean.intent.id), run.answer or ""))
    offered = {name for name, tool in Rulebook.of(configuration, {}).tools.items() if tool.is_write}
    return DrillReport(
        baseline={write.intent.step: write.verdicts[-1] for write in writes},
        trials=tuple(trials),
        counts=tally(trials),
        undrilled=tuple(sorted(offered - {write.tool.name for write in writes})),
        untried={write.intent.step: count for write in writes if (count := _untried(write))},
        left_behind=dict(bench.left_behind),
    )


def _drillable(run: RunView, clean: Injector) -> list[Sent]:
    """The clean run's writes. Of a loop's, the first stands for the rest."""
    settled = all(
        write.acknowledgement
        and (write.verdicts[-1:] == ["PASS"] or not write.tool.contract.ensure)
        for write in clean.writes.values()
    )
    if not settled or run.outcome not in ("VERIFIED_SUCCESS", "ANSWERED", "UNKNOWN"):
        raise Undrillable(
            f"The plan must work before it is drilled. With no fault it ended {run.outcome}.\n"
            f"{run.answer}"
        )
    first: dict[str, Sent] = {}
    for write in clean.writes.values():
        first.setdefault(base_step(write.intent.step), write)
    if not first:
        raise Undrillable("The plan made no write, so there is nothing to drill.")
    return list(first.values())


def _aims(write: Sent) -> Iterator[Aim]:
    for fault in Fault:
        if fault is Fault.CHANGED:
            for places in _changeable(write):
                yield from (Aim(write, fault, place) for place in places[:MAX_LEAVES])
        else:
            yield Aim(write, fault)


def _untried(write: Sent) -> int:
    return sum(len(places[MAX_LEAVES:]) for places in _changeable(write))


def _changeable(write: Sent) -> list[list[Place]]:
    """For each argument that the plan gives."""
    given = (name for name in write.args if identifier(name) not in write.tool.bound)
    return [leaves(write.args, name) for name in given]


async def _cut_short(service: Service, user: User, run_id: str, injector: Injector) -> None:
    """Spares the servers the writes that would show nothing."""
    await injector.done.wait()
    await service.cancel(user, run_id)


@dataclass(frozen=True)
class _DrillRunner:
    configuration: Configuration
    servers: Callable[[], AbstractAsyncContextManager[Servers]]
    request: Request
    roles: tuple[str, ...]
    user_id: str | None
    left_behind: Counter[str] = field(default_factory=Counter)

    async def run(self, aim: Aim | None, seen: Sequence[Seen] = ()) -> tuple[RunView, Injector]:
        """One run on a journal of its own, so that no trial's doubts cloud the next."""
        user = User(id=self.user_id or f"drill-{secrets.token_hex(6)}", roles=self.roles)
        async with self.servers() as servers:
            rulebook = Rulebook.of(self.configuration, servers.definitions())
            setting = PolicyContext(rulebook, user, datetime.now(UTC).date().isoformat(), ())
            injector = Injector(servers, setting, aim, seen)
            try:
                async with scratch_service(self.configuration, injector, injector.watch) as service:
                    run = await service.start(user, self.request)
                    cutting = asyncio.create_task(_cut_short(service, user, run.id, injector))
                    try:
                        run = await run_unattended(service, user, run, injector)
                    finally:
                        cutting.cancel()
                await injector.relent()
            finally:
                self.left_behind.update(await injector.clean_up())
        return run, injector
