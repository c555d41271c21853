"""Load the tools of real MCP servers, and put calls recorded against them through the gates.

Usage: python checks/real_tools.py DATA_DIR

DATA_DIR holds livemcpbench/tools.json and calls.jsonl. Every tool must load with a signature and
working validators. Each call is written as a plan, and is also judged without Sayso, by another
JSON Schema validator. The gates must refuse exactly the calls that it finds a reason against.
"""

import argparse
import json
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from jsonschema.validators import validator_for

from sayso.config.loader import load_configuration
from sayso.contracts.messages import ToolDefinition
from sayso.contracts.roles import User
from sayso.contracts.rulebook import Rulebook
from sayso.contracts.schemas import Schema
from sayso.contracts.tool import Tool
from sayso.language.diagnostics import Diagnostic
from sayso.language.syntax.parser import identifier
from sayso.policy.context import PolicyContext
from sayso.policy.gates import Gates

Json = dict[str, Any]
Definitions = dict[str, dict[str, ToolDefinition]]

UNLISTED = "no such tool is listed"
ACCEPTED = ("ok", "truncated")  # A long answer lost its error flag, so it counts against the gates.
# How the Python SDK, JSON-RPC, Zod and Laravel each word a complaint about arguments.
ARGUMENT_ERROR = re.compile(
    r'Input validation error|-32602|"code": "invalid_|The selected .+ is invalid|field is required'
)


def gates_over(definitions: Definitions) -> Gates:
    """The gates for an administrator, from a configuration file that lists each tool as a read."""
    agents = {
        agent: {"command": ["never-started"], "tools": {name: {"effect": "read"} for name in tools}}
        for agent, tools in definitions.items()
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sayso.yaml")
        path.write_text(yaml.safe_dump({"roles": {"admin": ["*"]}, "agents": agents}), "utf-8")
        rulebook = Rulebook.of(load_configuration(path), definitions)
    setting = PolicyContext(rulebook, User(id="checker", roles=("admin",)), "2025-07-22", ())
    return Gates(setting, setting.names, (), (), rulebook.limits.tool_calls)


def call_text(agent: str, tool: str, sources: Mapping[str, str]) -> str:
    keywords = ", ".join(f"{identifier(name)}={source}" for name, source in sources.items())
    return f"{identifier(agent)}.{identifier(tool)}({keywords})"


def read_lines(path: Path) -> list[Json]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def data_folder(description: str) -> Path:
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("data", type=Path, metavar="DATA_DIR")
    folder: Path = parser.parse_args().data
    return folder


def _works(schema: Schema) -> bool:
    """MCP's schemas all describe objects, so a validator that compiled must object to a number."""
    return bool(schema.mismatches(0))


def _defects(tool: Tool | None, listed: Json) -> Iterator[str]:
    if tool is None or tool.definition is None:
        yield "it did not load"
        return
    wanted = listed["inputSchema"]
    if {tool.parameters[name] for name in tool.signature.parameters} != _declared(wanted):
        yield "its signature does not have the schema's parameters"
    if {tool.parameters[n] for n in tool.signature.required} != set(wanted.get("required", ())):
        yield "its signature does not require what the schema does"
    if not _works(tool.input):
        yield "its input schema does not compile"
    if listed["outputSchema"] and not _works(tool.output):
        yield "its output schema does not compile"


def _declared(schema: Json) -> set[str]:
    return {*schema.get("properties", ()), *schema.get("required", ())}


def check_tools(listing: list[Json], rulebook: Rulebook) -> bool:
    loaded = {(tool.agent, tool.remote_name): tool for tool in rulebook.tools.values()}
    defects = {
        f"{each['server']} {each['name']}": found
        for each in listing
        if (found := list(_defects(loaded.get((identifier(each["server"]), each["name"])), each)))
    }
    schemas = len(listing) + sum(bool(each["outputSchema"]) for each in listing)
    broken = sum("compile" in defect for found in defects.values() for defect in found)
    print(f"Tools: {len(listing) - len(defects)} of {len(listing)} load")
    print(f"  servers: {len(rulebook.agents)}")
    print(f"  schemas that do not compile: {broken} of {schemas}")
    for name, found in defects.items():
        print(f"  MISS {name}: {'; '.join(found)}")
    return not defects


def reasons_against(params: Json, schema: Json | None) -> Iterator[str]:
    """What the server's own listing says against a call. Sayso has no part in this."""
    if schema is None:
        yield UNLISTED
        return
    if not schema.get("additionalProperties"):
        for name in sorted(params.keys() - _declared(schema)):
            yield f"{name} is not among its parameters"
    for error in validator_for(schema)(schema).iter_errors(params):
        if error.path or error.validator != "additionalProperties":
            yield f"{error.json_path} breaks its own `{error.validator}`: {error.message:.80}"


@dataclass(frozen=True)
class Trial:
    call: Json
    errors: list[Diagnostic]
    reasons: list[str]

    @classmethod
    def of(cls, call: Json, gates: Gates, schema: Json | None) -> "Trial":
        sources = {name: repr(value) for name, value in call["params"].items()}
        report = gates.verify(call_text(call["server_name"], call["tool_name"], sources))
        errors = [found for found in report.diagnostics if found.severity == "error"]
        return cls(call, errors, list(reasons_against(call["params"], schema)))

    @property
    def agrees(self) -> bool:
        """Whether the gates refuse it just when there is a reason, and for that kind of reason."""
        codes = {found.code for found in self.errors}
        if self.reasons == [UNLISTED]:
            return codes == {"unknown_tool"}
        return codes == ({"bad_arguments"} if self.reasons else set())

    def line(self, detail: object) -> str:
        return f"{self.call['server_name']} {self.call['tool_name']}: {detail}"


def _tally(lines: Iterator[str]) -> None:
    for line, count in Counter(lines).most_common():
        print(f"    {count} x {line}")


def check_calls(calls: list[Json], listing: list[Json], gates: Gates) -> bool:
    schemas = {(identifier(each["server"]), each["name"]): each["inputSchema"] for each in listing}
    trials = [
        Trial.of(call, gates, schemas.get((identifier(call["server_name"]), call["tool_name"])))
        for call in calls
    ]
    print(f"Calls: {len(trials)}, of which the gates refuse {sum(bool(t.errors) for t in trials)}")

    accepted = [trial for trial in trials if trial.call["status"] in ACCEPTED]
    refused = [trial for trial in accepted if trial.errors]
    print(f"  accepted by the server: {len(accepted)}, of which the gates refuse {len(refused)}")
    _tally(trial.line("; ".join(trial.reasons) or "NO REASON") for trial in refused)

    faulted = [t for t in trials if t.call["is_error"] and ARGUMENT_ERROR.search(t.call["result"])]
    passed = [trial for trial in faulted if not trial.errors]
    print(f"  argument errors at the server: {len(faulted)}")
    print(f"  of those, caught first: {len(faulted) - len(passed)}; let through:")
    _tally(trial.line(f"{trial.call['result']:.130}") for trial in passed)

    misses = [trial for trial in trials if not trial.agrees]
    print(f"  the gates and the other validator agree on {len(trials) - len(misses)}")
    for trial in misses:
        said = [f"{found.code}: {found.message}" for found in trial.errors]
        print("  MISS", trial.line(f"the gates say {said}, the validator {trial.reasons}"))
    return bool(accepted) and not misses


def main() -> int:
    folder = data_folder(__doc__) / "livemcpbench"
    listing = json.loads((folder / "tools.json").read_text("utf-8"))
    definitions: Definitions = {}
    for each in listing:
        definitions.setdefault(identifier(each["server"]), {})[each["name"]] = ToolDefinition(
            name=each["name"],
            description=each["description"],
            input_schema=each["inputSchema"],
            output_schema=each["outputSchema"],
        )
    gates = gates_over(definitions)
    tools_load = check_tools(listing, gates.setting.rulebook)
    calls_agree = check_calls(read_lines(folder / "calls.jsonl"), listing, gates)
    return 0 if tools_load and calls_agree else 1


if __name__ == "__main__":
    sys.exit(main())
