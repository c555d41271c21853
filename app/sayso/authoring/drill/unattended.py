"""Runs plans without a person: on a temporary journal, and approving every request."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from sayso.authoring.drill.injector import Injector
from sayso.contracts.configuration import Configuration
from sayso.contracts.roles import Permissions, User
from sayso.core import events as e
from sayso.core.approvals import DecisionRefused
from sayso.runtime.dependencies import Dependencies
from sayso.runtime.ports import Servers, Watcher
from sayso.runtime.service import Service, run_service
from sayso.store.keys.master_key import load_master_key
from sayso.store.store import open_store
from sayso.views.schemas import RunView, WaitingView


class DrillError(Exception):
    """The plan or the configuration cannot be drilled. The message says why."""


@asynccontextmanager
async def scratch_service(
    configuration: Configuration, servers: Servers, watch: Watcher
) -> AsyncIterator[Service]:
    with TemporaryDirectory(prefix="sayso-drill-") as folder:
        key = load_master_key(Path(folder), None)
        async with (
            open_store(f"sqlite:///{folder}/journal.db", key) as store,
            run_service(Dependencies(configuration, store, servers, watch)) as service,
        ):
            yield service


async def run_unattended(
    service: Service, user: User, run: RunView, injector: Injector | None
) -> RunView:
    """Drives a run to its end. A write in doubt is rechecked once after the fault has ended."""
    configuration = service.configuration
    rechecked: set[str] = set()
    while run.status != "finished":
        if waiting := run.waiting:
            action: e.Action = "approve"
            if waiting.kind == "in_doubt":
                action = "reject" if waiting.steps[0].id in rechecked else "recheck"
                rechecked.add(waiting.steps[0].id)
                if injector:
                    await injector.end_fault()
            person = _decider(configuration, user, waiting)
            decision = e.Decided(digest=waiting.digest, action=action, by=person.id)
            with suppress(DecisionRefused):  # A read-back ended the wait first.
                await service.decide(person, run.id, decision)
        run = await service.queries.wait(user, run.id, configuration.limits.seconds)
    return run


def _decider(configuration: Configuration, requester: User, waiting: WaitingView) -> User:
    if waiting.by is None:
        return requester
    roles = configuration.roles
    if not Permissions.of(roles, roles).allow(waiting.by):
        raise DrillError(f"The plan needs approval by {waiting.by}, which no role gives.")
    return User(id=f"approver-{secrets.token_hex(6)}", roles=tuple(roles))
