import pytest

from sayso.audit.archive import open_archive
from sayso.audit.replay import replay
from sayso.audit.what_if import what_if
from sayso.config.loader import load_configuration
from tests.support.scripted_model import scripted_model


@pytest.fixture
async def model(world):
    """A scripted server. Saying something for a role gives that role a model."""
    async with scripted_model() as server:
        say, models = server.say, world.configuration.setdefault("models", {})

        def say_as(role, *replies, **settings):
            models.setdefault(role, {"name": f"openai:{role}", "url": server.url} | settings)
            say(role, *replies)

        server.say = say_as
        server.say("planner")
        yield server
    await replay_every_run(world)


async def replay_every_run(world):
    """Whatever a test had the models say, its runs replay alike now that the models are gone."""
    if not (world.settings.data_dir / "sayso.db").exists():
        return
    configuration = load_configuration(world.settings.config)
    async with open_archive(world.settings) as archive:
        async for run_id in archive.run_ids():
            past = await archive.get(run_id)
            told = replay(past)
            assert told.divergence is None
            assert not [line.event for line in told.lines if line.text == line.event]
            assert (await what_if(past, configuration)).differences == ()
