"""Run `sayso eval` with a real model, served by llama.cpp, on two tasks with two shop tools.

Usage: python checks/evaluation.py MODEL.gguf [--threads N] [--max-tokens N]

The figures are reported and not judged: a small model plans badly. The check fails if a trial is
missing, if a model call fails or counts no tokens, or if Sayso makes a write twice.
"""

import argparse
import asyncio
import os
import sys
import tempfile
from pathlib import Path

from llama_server import serving

from sayso.cli.commands.evaluate import lines
from sayso.config.loader import load_configuration
from sayso.contracts.configuration import Configuration, Limits, Model
from sayso.evaluation.evaluation import ARCHITECTURES, evaluate
from sayso.evaluation.scores import EvalReport
from sayso_shop import CONFIGURATION

SECONDS = 3600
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
    """On a processor, most of a small model's time goes on reading its prompt."""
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
        limits=Limits(revisions=1, replans=1, looks=0, tool_calls=3, seconds=SECONDS),
    )


async def run(configuration: Configuration, tasks: Path) -> EvalReport:
    """An architecture at a time, so that the server can keep the start of its prompt."""
    reports = []
    for name in ARCHITECTURES:
        reports.append(await evaluate(configuration, tasks.parent, tasks, architectures=[name]))
        for trial in reports[-1].trials:
            print(f"{name}, {trial.task}: {trial.claim}, {trial.reply[:200]!r}", flush=True)
    return reports[0].model_copy(update={"trials": sum((each.trials for each in reports), ())})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--max-tokens", type=int, default=60)
    arguments = parser.parse_args()
    with serving(arguments.model, arguments.threads) as url, tempfile.TemporaryDirectory() as data:
        os.environ["SAYSO_DATA_DIR"] = data
        planner = Model(
            name=f"openai:{arguments.model.stem}",
            url=url,
            timeout=SECONDS,
            max_tokens=arguments.max_tokens,
            temperature=0,
        )
        tasks = Path(data, "tasks.yaml")
        tasks.write_text(TASKS, encoding="utf-8")
        report = asyncio.run(run(small_shop(planner), tasks))
    print("", *lines(report), sep="\n")
    requirements = {
        "every trial ran": len(report.trials) == 2 * len(ARCHITECTURES),
        "the model answered": all(t.tokens and not t.model_errors for t in report.trials),
        "Sayso made no write twice": not report.figures["verifier"].duplicate_writes,
    }
    for requirement, met in requirements.items():
        print(f"{'ok' if met else 'FAILED'}: {requirement}")
    return 0 if all(requirements.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
