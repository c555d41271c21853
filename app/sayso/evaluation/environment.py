"""A task's clean state, and its end-state check. No fault and no architecture comes between."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from sayso.agents.agents import connect
from sayso.config.loader import ConfigurationError
from sayso.config.problem import ConfigProblem, Place
from sayso.contracts.configuration import Configuration
from sayso.contracts.roles import User
from sayso.contracts.rulebook import Rulebook
from sayso.evaluation.architectures.executor import BaselineExecutor, trouble
from sayso.evaluation.tasks import Suite
from sayso.language.eval import evaluator as ev
from sayso.language.values import Value, lift
from sayso.policy.context import PolicyContext
from sayso.runtime.ports import Servers


@dataclass(frozen=True)
class TaskEnvironment:
    suite: Suite
    name: str
    servers: Servers
    setting: PolicyContext

    async def unmet(self, reply: str) -> str | None:
        """What is wrong with the state of things. None if the task's check holds."""
        end = await self._run(self.suite.tasks[self.name].check, reply=lift(reply))
        if not (stopped := trouble(end)):
            return None
        if isinstance(end, ev.CallFailed) and not end.failure.answered:
            cause = f"the end state could not be read. {stopped[0]}"
            raise self.suite.error(
                ConfigProblem(("tasks", self.name, "check"), cause, "", stopped[1])
            )
        return stopped[0]

    async def perform(self, place: Place, script: str | None) -> None:
        if script and (stopped := trouble(await self._run(script))):
            raise self.suite.error(
                ConfigProblem(place, f"it stopped. {stopped[0]}", "", stopped[1])
            )

    async def _run(self, script: str, **names: Value) -> ev.End | None:
        hands = BaselineExecutor(self.servers, self.setting, any_tool=True)
        return (await hands.run(self.setting.rulebook.plan(script), names)).end


@dataclass(frozen=True)
class EvalEnvironment:
    configuration: Configuration
    folder: Path
    """The configuration's."""
    suite: Suite

    @asynccontextmanager
    async def connected(self, name: str) -> AsyncIterator[TaskEnvironment]:
        """With a new connection to each server, and a new process for each that has a command."""
        task, configuration = self.suite.tasks[name], self.configuration
        user = User(
            id=task.user or f"eval-{secrets.token_hex(6)}",
            roles=task.roles or tuple(configuration.roles),
            claims=task.claims,
        )
        async with connect(configuration.agents, self.folder) as servers:
            for agent, health in servers.health().items():
                if not health.up:
                    raise ConfigurationError(f"The agent {agent} is down: {health.error}")
            rulebook = Rulebook.of(configuration, servers.definitions())
            today = datetime.now(UTC).date().isoformat()
            yield TaskEnvironment(
                self.suite, name, servers, PolicyContext(rulebook, user, today, ())
            )

    @asynccontextmanager
    async def clean(self, name: str) -> AsyncIterator[TaskEnvironment]:
        suite, task = self.suite, self.suite.tasks[name]
        async with self.connected(name) as stage:
            await stage.perform(("reset",), suite.reset)
            try:
                await stage.perform(("tasks", name, "setup"), task.setup)
                if not task.impossible and await stage.unmet("") is None:
                    hint = "Make it stricter, or have `reset` clear what earlier trials left."
                    cause = "this holds before anything has been done"
                    raise suite.error(ConfigProblem(("tasks", name, "check"), cause, hint))
                yield stage
            finally:
                await stage.perform(("reset",), suite.reset)
