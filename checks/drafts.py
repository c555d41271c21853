"""Draft a configuration for each of many real MCP servers, and count the effects that are wrong.

Usage: python checks/drafts.py DATA_DIR

DATA_DIR holds livemcpbench/tools.json. Each server's tools are served again over MCP, drafted,
loaded and checked. The drafted effects are then compared with drafts_labels.csv: a seeded sample,
model-labelled from each tool's definition with no drafted effect in view. A write is a call that
changes something that outlasts it, such as a file, a browser's page or a game.
"""

import asyncio
import csv
import json
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path
from types import ModuleType

import mcp_types as types
from mcp.server import Server
from real_tools import Json, data_folder

from sayso.authoring.check.contract_check import check_contracts
from sayso.authoring.draft.draft import draft
from sayso.authoring.draft.sources import Source, Undraftable
from sayso.config.loader import ConfigurationError, load_configuration

LABELS = Path(__file__).with_name("drafts_labels.csv")
SEED, SAMPLE = 8, 160
MOST_WRITES_AS_READS, MOST_READS_AS_WRITES = 0, 19
"""The figures in docs/contracts.md. A change to the rules may not make them worse."""

Effects = dict[tuple[str, str], str]


def serve(listing: list[Json]) -> str:
    """The name of a server in this process that lists these tools, and can run none."""
    tools = [types.Tool.model_validate(each) for each in listing]

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools)

    module = sys.modules["recorded"] = ModuleType("recorded")
    module.server = Server("recorded", on_list_tools=list_tools)
    return "recorded:server"


async def drafted(server: str, listing: list[Json], path: Path) -> Effects:
    """Each tool's effect, as the draft has it once it is loaded from a file."""
    made = await draft([Source(server, python=serve(listing))], 30)
    if made.left_out:
        raise Undraftable(made.left_out[server])
    path.write_text(made.text(), "utf-8")  # noqa: ASYNC240
    (agent,) = load_configuration(path, {}).agents.values()
    report = await check_contracts(path, 30)
    if report.findings or report.unlisted or report.unpinned:
        raise Undraftable(report.model_dump_json(exclude={"writes"}))
    return {(server, name): contract.effect for name, contract in agent.tools.items()}


def draft_all(listing: list[Json]) -> Effects:
    servers, effects = sorted({each["server"] for each in listing}), {}
    with tempfile.TemporaryDirectory() as folder:
        for server in servers:
            own = [each for each in listing if each["server"] == server]
            try:
                effects |= asyncio.run(drafted(server, own, Path(folder, "sayso.yaml")))
            except (ConfigurationError, Undraftable) as error:
                print(f"  MISS {server}: {error}")
    loaded = len({server for server, _ in effects})
    print(f"Drafts: {loaded} of {len(servers)} load and pass `contracts check`")
    print(f"  tools: {len(effects)} of {len(listing)}; {dict(Counter(effects.values()))}")
    return effects


def compare(effects: Effects) -> bool:
    with LABELS.open(encoding="utf-8") as file:
        labels = {(row["server"], row["tool"]): row["effect"] for row in csv.DictReader(file)}
    if set(labels) != set(random.Random(SEED).sample(sorted(effects), SAMPLE)):
        print("The labels are not those of this data's seeded sample.")
        return False
    wrong = [key for key, label in labels.items() if effects[key] != label]
    print(f"Effects: {len(wrong)} of {len(labels)} differ from the model's labels")
    within = True
    for label, most in (("write", MOST_WRITES_AS_READS), ("read", MOST_READS_AS_WRITES)):
        missed = [tool for server, tool in wrong if labels[server, tool] == label]
        total = sum(each == label for each in labels.values())
        print(f"  {label}s drafted otherwise: {len(missed)} of {total}: {', '.join(missed)}")
        within &= len(missed) <= most
    return within


def main() -> int:
    listing = json.loads((data_folder(__doc__) / "livemcpbench/tools.json").read_text("utf-8"))
    effects = draft_all(listing)
    return 0 if len(effects) == len(listing) and compare(effects) else 1


if __name__ == "__main__":
    sys.exit(main())
