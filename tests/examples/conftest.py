import os
from contextlib import asynccontextmanager

import pytest

from sayso.config.settings import Settings
from tests.support.reference_servers import EXAMPLES
from tests.support.timeouts import no_timeouts  # noqa: F401


class Example:
    """A folder of examples/, served as it stands."""

    def __init__(self, world, name):
        self._world, self.folder = world, EXAMPLES / name
        self.configuration = self.folder / "sayso.yaml"
        world.settings = Settings(data_dir=world.settings.data_dir, config=self.configuration)

    def plan(self, name):
        return (self.folder / f"{name}.plan").read_text()

    @asynccontextmanager
    async def serving(self, role):
        """Gives a function that carries out an intent, and approves whatever it is asked."""
        async with self._world.serving(role) as person:
            conversation = {}

            async def do(intent, plan=None):
                run = await person.run(plan, intent, **conversation)
                conversation["conversation_id"] = run["conversation_id"]
                while run["waiting"] and run["waiting"]["kind"] == "approval":
                    run = await person.decide(run)
                return run

            yield do


@pytest.fixture
def example(world, monkeypatch):
    def use(name, programs, **variables):
        monkeypatch.setenv("PATH", str(programs), prepend=os.pathsep)
        for variable, value in variables.items():
            monkeypatch.setenv(variable, str(value))
        return Example(world, name)

    return use
