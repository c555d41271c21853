"""Drill every write of the demo shop, then weaken two contracts and drill those.

Usage: python checks/drill.py

The shop's own contracts must catch every fault on every write. The weakened ones must miss exactly
the faults that they can no longer see, and the drill must name `ensure` for each.
"""

import asyncio
import os
import sys
import tempfile
import time
from pathlib import Path

import yaml

from sayso.authoring.drill.drill import drill
from sayso.authoring.drill.trials import DrillReport
from sayso.cli.commands.drill import lines
from sayso_shop import CONFIGURATION

EVERY_WRITE = Path(__file__).parent.parent / "examples" / "shop-drill.plan"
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


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SAYSO_DATA_DIR"] = folder
        sound = drilled(Path(CONFIGURATION), EVERY_WRITE.read_text(encoding="utf-8"))
        weak = drilled(weakened(Path(folder)), TWO_WRITES)
    missed = {(t.tool, t.fault, t.argument, t.key) for t in weak.trials if t.result == "missed"}
    requirements = {
        "every write of the shop is drilled": not sound.undrilled,
        "every fault is caught": sound.counts["caught"] == len(sound.trials),
        "the weakened contracts miss what they cannot see, and no more": missed == MISSES,
    }
    for requirement, met in requirements.items():
        print(f"{'ok' if met else 'FAILED'}: {requirement}")
    return 0 if all(requirements.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
