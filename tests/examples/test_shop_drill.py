"""Drills every write of the demo shop, and then two contracts that have been weakened."""

import asyncio
import time
from pathlib import Path

import pytest
import yaml

from sayso.authoring.drill.drill import drill
from sayso.authoring.drill.trials import DrillReport
from sayso.cli.commands.drill import lines
from sayso_shop import CONFIGURATION

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

EVERY_WRITE = Path(__file__).parents[2] / "examples" / "shop-drill.plan"
TWO_WRITES = """
cart.add_item(product_id="OUT-101", quantity=1)
cart.set_quantity(product_id="OUT-101", quantity=3)
search.get_product(product_id="OUT-107")
"""
ANY_QUANTITY = "any(line.product_id == args.product_id for line in after.lines)"
MISSES = {
    ("cart.add_item", "changed", "quantity", "ensure"),
    ("cart.set_quantity", "dropped", None, "ensure"),
    ("cart.set_quantity", "changed", "quantity", "ensure"),
    ("cart.set_quantity", "changed", "product_id", "ensure"),
}


def drilled(configuration: Path, plan: str) -> DrillReport:
    began = time.perf_counter()
    report = asyncio.run(drill(configuration, plan))
    print(*lines(report), f"It took {time.perf_counter() - began:.0f} s.\n", sep="\n", flush=True)
    return report


def weakened(folder: Path) -> Path:
    configuration = yaml.safe_load(Path(CONFIGURATION).read_text(encoding="utf-8"))
    for tool in ("add_item", "set_quantity"):
        configuration["agents"]["cart"]["tools"][tool]["ensure"] = ANY_QUANTITY
    del configuration["playbooks"], configuration["phrases"]
    path = folder / "weakened.yaml"
    path.write_text(yaml.safe_dump(configuration), encoding="utf-8")
    return path


@pytest.fixture(autouse=True)
def _data_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SAYSO_DATA_DIR", str(tmp_path))


def test_the_shops_contracts_catch_every_fault_on_every_write():
    report = drilled(Path(CONFIGURATION), EVERY_WRITE.read_text(encoding="utf-8"))
    assert not report.undrilled
    assert report.counts["caught"] == len(report.trials)


def test_weakened_contracts_miss_only_what_they_cannot_see_and_ensure_is_named(tmp_path):
    trials = drilled(weakened(tmp_path), TWO_WRITES).trials
    assert {(t.tool, t.fault, t.argument, t.key) for t in trials if t.result == "missed"} == MISSES
