import asyncio
import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from sayso.cli.main import create_app
from tests.support.scripted_model import fenced

pytestmark = pytest.mark.anyio

SHOP_TASKS = Path(__file__).parents[2] / "examples" / "shop-tasks.yaml"


@pytest.fixture
def command(monkeypatch):
    monkeypatch.delenv("SAYSO_MODEL", raising=False)
    app = create_app()
    return lambda *words: asyncio.to_thread(CliRunner().invoke, app, ["eval", *map(str, words)])


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ([], "Nothing was sent"),
        (["--yes"], "needs a model"),
        (["--yes", "--architecture", "verifer"], "Did you mean verifier?"),
        (["--yes", "--fault", "lost"], "There is no fault 'lost'"),
        (["--yes", "--task", "gas"], "Choose from: rent"),
    ],
)
async def test_nothing_is_sent_unless_all_is_in_order(world, task_file, command, options, error):
    result = await command(task_file(), "--config", world.settings.config, *options)
    assert error in str(result.exception)
    assert not world.bank.calls()


@pytest.mark.slow
async def test_the_scores_are_printed_as_a_table(world, model, task_file, command):
    model.say("planner", fenced('answer("Paid.")'))
    options = "--config", world.settings.config, "--architecture", "one_shot", "--yes"
    result = await command(task_file(), *options)
    rows = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert (result.exit_code, rows[0]) == (0, "one_shot")
    assert {"false success 1", "critic: recall n/a", "model calls a trial 1.0"} < set(rows)


@pytest.mark.slow
async def test_each_shop_task_has_a_solution_and_no_check_is_met_by_words(
    model, command, monkeypatch
):
    monkeypatch.setenv("SAYSO_MODEL", "openai:planner")
    monkeypatch.setenv("SAYSO_MODEL_URL", model.url)
    model.say("planner", *[fenced('answer("Done.")')] * 12)
    result = await command(SHOP_TASKS, "--architecture", "one_shot", "--json", "--yes")
    assert result.exception is None
    figures = json.loads(result.stdout)["figures"]["one_shot"]
    assert (figures["trials"], figures["verified_successes"]) == (12, 0)
    assert figures["false_successes"] == 11  # The twelfth changes nothing, as it should.
