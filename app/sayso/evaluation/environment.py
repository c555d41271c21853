"""Prepares a task's starting state and checks its end state, directly against the servers."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from sayso.agents.agents import connect
from sayso.authoring.drill.direct_client import policy_context
from sayso.config.loader import ConfigurationError
from sayso.config.problem import Place
from sayso.contracts.configuration import Configuration
from sayso.contracts.roles import User
from sayso.evaluation.architectures.executor import BaselineExecutor, failure_of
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
    policy: PolicyContext

    async def unmet(self, reply: str) -> str | None:
        """Runs the task's check. Returns why it fails, or None if it holds."""
        end = await self._run(self.suite.tasks[self.name].check, reply=lift(reply))
        if not (failure := failure_of(end)):
            return None
        if isinstance(end, ev.CallFailed) and not end.failure.answered:
            cause = f"the end state could not be read. {failure[0]}"
            raise self.suite.error(("tasks", self.name, "check"), cause, line=failure[1])
        return failure[0]

    async def run_script(self, place: Place, script: str | None) -> None:
        if script and (failure := failure_of(await self._run(script))):
            raise self.suite.error(place, f"it stopped. {failure[0]}", line=failure[1])

    async def _run(self, script: str, **names: Value) -> ev.End | None:
        executor = BaselineExecutor(self.servers, self.policy, any_tool=True)
        return (await executor.run(self.policy.rulebook.plan(script), names)).end


@dataclass(frozen=True)
class EvalEnvironment:
    configuration: Configuration
    folder: Path  # The configuration file's folder.
    suite: Suite

    @asynccontextmanager
    async def connected(self, name: str) -> AsyncIterator[TaskEnvironment]:
        """Connects anew to each server, starting a new process for each that has a command."""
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
            policy = policy_context(configuration, servers, user)
            yield TaskEnvironment(self.suite, name, servers, policy)

    @asynccontextmanager
    async def clean(self, name: str) -> AsyncIterator[TaskEnvironment]:
        """Resets the servers and runs the task's setup. Resets them again afterwards."""
        suite, task = self.suite, self.suite.tasks[name]
        async with self.connected(name) as environment:
            await environment.run_script(("reset",), suite.reset)
            try:
                await environment.run_script(("tasks", name, "setup"), task.setup)
                if not task.impossible and await environment.unmet("") is None:
                    hint = "Make it stricter, or have `reset` clear what earlier trials left."
                    cause = "this holds before anything has been done"
                    raise suite.error(("tasks", name, "check"), cause, hint)
                yield environment
            finally:
                await environment.run_script(("reset",), suite.reset)
