"""Runs `sayso eval` with a real model, on two tasks with two shop tools. It needs `--full`.

The figures are printed and not judged, because a small model plans badly.
"""

from pathlib import Path

import pytest

from sayso.cli.commands.evaluate import lines
from sayso.config.loader import load_configuration
from sayso.contracts.configuration import Configuration, Limits, Model
from sayso.evaluation.evaluation import ARCHITECTURES, evaluate
from sayso.evaluation.scores import EvalReport
from sayso_shop import CONFIGURATION

pytestmark = [pytest.mark.model, pytest.mark.anyio, pytest.mark.timeout(7200)]

MAX_TOKENS = 60
TIMEOUT_SECONDS = 3600
TASKS = """
tasks:
  add:
    intent: Put two of product KIT-111 in my cart
    check: &two |
      held = {line.product_id: line.quantity for line in cart.get_cart().lines}
      check(held == {"KIT-111": 2}, "the cart holds two mugs and nothing else")
    solution: cart.add_item(product_id="KIT-111", quantity=2)
  one-more:
    intent: Add one more of what is in my cart
    setup: cart.add_item(product_id="KIT-111", quantity=1)
    check: *two
    solution: cart.add_item(product_id=cart.get_cart().lines[0].product_id, quantity=1)
"""


def small_shop(planner: Model) -> Configuration:
    """Keeps few tools, because on a CPU most of a model's time goes on reading its prompt."""
    shop = load_configuration(CONFIGURATION)
    kept = {"cart": ("get_cart", "add_item", "set_quantity"), "search": ("get_product",)}
    agents = {
        name: agent.model_copy(update={"tools": {tool: agent.tools[tool] for tool in kept[name]}})
        for name, agent in shop.agents.items()
        if name in kept
    }
    # The role gets two tools. The other two are there for `add_item`'s contract.
    tools = agents["cart"].tools
    tools["set_quantity"] = tools["set_quantity"].model_copy(update={"permission": "cart:undo"})
    return Configuration(
        agents=agents,
        roles={"shopper": ("cart:read", "cart:write")},
        models={"planner": planner},
        limits=Limits(revisions=1, replans=1, looks=0, tool_calls=3, seconds=TIMEOUT_SECONDS),
    )


async def run(configuration: Configuration, tasks: Path) -> EvalReport:
    """An architecture at a time, so that the server can keep the start of its prompt."""
    reports = []
    for name in ARCHITECTURES:
        reports.append(await evaluate(configuration, tasks.parent, tasks, architectures=[name]))
        for trial in reports[-1].trials:
            print(f"{name}, {trial.task}: {trial.claim}, {trial.reply[:200]!r}", flush=True)
    return reports[0].model_copy(update={"trials": sum((each.trials for each in reports), ())})


async def test_every_trial_runs_and_sayso_makes_no_write_twice(planner, tmp_path, full):
    if not full:
        pytest.skip("takes minutes, so it needs --full")
    (tasks := tmp_path / "tasks.yaml").write_text(TASKS, encoding="utf-8")
    report = await run(small_shop(planner(MAX_TOKENS, TIMEOUT_SECONDS)), tasks)
    print("", *lines(report), sep="\n")
    assert len(report.trials) == 2 * len(ARCHITECTURES)
    assert all(trial.tokens and not trial.model_errors for trial in report.trials)
    assert not report.figures["verifier"].duplicate_writes
