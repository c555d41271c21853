"""Drafts a configuration for each of LiveMCPBench's servers, and counts the wrong effects.

Each server's tools are served again over MCP, drafted, loaded and checked. The drafted effects are
then compared with draft_labels.csv: a seeded sample, model-labelled from each tool's definition
with no drafted effect in view. A write is a call that changes something that outlasts it, such as
a file, a browser's page or a game.
"""

import asyncio
import csv
import json
import random
import sys
from collections import Counter
from pathlib import Path
from types import ModuleType

import mcp_types as types
import pytest
from mcp.server import Server

from sayso.authoring.check.contract_check import check_contracts
from sayso.authoring.draft.draft import draft
from sayso.authoring.draft.sources import Source
from sayso.config.loader import load_configuration
from tests.public_data.jsonl import Json

pytestmark = pytest.mark.data

LABELS = Path(__file__).with_name("draft_labels.csv")
SEED, SAMPLE_SIZE = 8, 160
MAX_MISDRAFTED = {"write": 0, "read": 19}
"""By label. The docs quote these figures, and a change to the rules may not make them worse."""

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
    assert not made.left_out
    path.write_text(made.text(), "utf-8")  # noqa: ASYNC240
    (agent,) = load_configuration(path, {}).agents.values()
    report = await check_contracts(path, 30)
    assert not (report.findings or report.unlisted or report.unpinned), server
    return {(server, name): contract.effect for name, contract in agent.tools.items()}


@pytest.fixture(scope="module")
def listing(data) -> list[Json]:
    return json.loads((data / "livemcpbench/tools.json").read_text("utf-8"))


@pytest.fixture(scope="module")
def effects(listing, tmp_path_factory) -> Effects:
    path, effects = tmp_path_factory.mktemp("drafts") / "sayso.yaml", {}
    for server in sorted({each["server"] for each in listing}):
        tools = [each for each in listing if each["server"] == server]
        effects |= asyncio.run(drafted(server, tools, path))
    return effects


def test_every_draft_loads_passes_the_contract_check_and_has_every_tool(listing, effects):
    print(f"Drafts: {len({server for server, _ in effects})} load and pass `contracts check`")
    print(f"  tools: {len(effects)} of {len(listing)}; {dict(Counter(effects.values()))}")
    assert len(effects) == len(listing)


@pytest.mark.parametrize("effect", MAX_MISDRAFTED)
def test_few_effects_differ_from_the_models_labels(effects, effect):
    with LABELS.open(encoding="utf-8") as file:
        labels = {(row["server"], row["tool"]): row["effect"] for row in csv.DictReader(file)}
    assert set(labels) == set(random.Random(SEED).sample(sorted(effects), SAMPLE_SIZE))
    labelled = [key for key, label in labels.items() if label == effect]
    wrong = [tool for server, tool in labelled if effects[server, tool] != effect]
    print(f"{effect}s drafted otherwise: {len(wrong)} of {len(labelled)}: {', '.join(wrong)}")
    assert len(wrong) <= MAX_MISDRAFTED[effect]
