"""A plan whose arguments lead to the data folder. tests/cli/stdio has an agent's calls."""

import pytest

from tests.support.listing_server import listing, tool

pytestmark = pytest.mark.anyio


@pytest.fixture
def calls(world, monkeypatch):
    tools = {"read": {"effect": "read"}, "save": {"effect": "write"}}
    world.configuration["agents"] = {"files": {"python": "listed:server", "tools": tools}}
    world.configuration["roles"]["customer"].append("files:*")
    return listing(monkeypatch, [tool("read", None, "path"), tool("save", None, "path")])


def assert_refused(run):
    assert run["outcome"] == "EXECUTION_BLOCKED"
    assert "its argument path names Sayso's own data folder" in run["answer"]


@pytest.mark.parametrize("name", ["read", "save"])
async def test_it_is_refused_and_nobody_is_asked(world, calls, name):
    async with world.serving() as ann:
        assert_refused(await ann.run(f'files.{name}(path="{world.settings.data_dir}/master.key")'))
    assert calls == []


async def test_a_link_that_appears_at_the_last_moment_leaves_no_doubt(world, calls):
    def link(moment, logged):
        if (moment, logged.event.kind) == ("committed", "write"):
            (world.folder / "link").symlink_to(world.settings.data_dir)

    async with world.serving(watch=link) as ann:
        run = await ann.run(f'files.save(path="{world.folder}/link/master.key")')
        assert_refused(await ann.decide(run))
    assert calls == []
