"""Loads the tools of LiveMCPBench's real servers, and puts its recorded calls through the gates.

Each call is written as a plan. A second JSON Schema validator also judges it, without Sayso. The
gates must refuse exactly the calls that this validator finds a reason against.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import pytest
from jsonschema.validators import validator_for

from sayso.contracts.messages import ToolDefinition
from sayso.contracts.rulebook import Rulebook
from sayso.contracts.schemas import Schema
from sayso.contracts.tool import Tool
from sayso.language.diagnostics import Diagnostic
from sayso.language.syntax.parser import identifier
from sayso.policy.gates import Gates
from tests.public_data.gates import Definitions, admin_gates, call_text, rulebook_of
from tests.public_data.jsonl import Json, read_jsonl

pytestmark = pytest.mark.data

UNLISTED = "no such tool is listed"
# The recording dropped the error flag of a truncated answer, so such a call counts as accepted.
ACCEPTED = ("ok", "truncated")
# How the Python SDK, JSON-RPC, Zod and Laravel each word a complaint about arguments.
ARGUMENT_ERROR = re.compile(
    r'Input validation error|-32602|"code": "invalid_|The selected .+ is invalid|field is required'
)


@pytest.fixture(scope="module")
def listing(data) -> list[Json]:
    return json.loads((data / "livemcpbench/tools.json").read_text("utf-8"))


@pytest.fixture(scope="module")
def rulebook(listing) -> Rulebook:
    definitions: Definitions = {}
    for each in listing:
        definitions.setdefault(identifier(each["server"]), {})[each["name"]] = ToolDefinition(
            name=each["name"],
            description=each["description"],
            input_schema=each["inputSchema"],
            output_schema=each["outputSchema"],
        )
    return rulebook_of(definitions)


def _compiles(schema: Schema) -> bool:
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
    if not _compiles(tool.input):
        yield "its input schema does not compile"
    if listed["outputSchema"] and not _compiles(tool.output):
        yield "its output schema does not compile"


def _declared(schema: Json) -> set[str]:
    return {*schema.get("properties", ()), *schema.get("required", ())}


def test_every_tool_loads_with_a_signature_and_working_validators(listing, rulebook):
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
    assert defects == {}


def reasons_against(params: Json, schema: Json | None) -> Iterator[str]:
    """Judges a call by the server's own listing, without Sayso."""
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
class JudgedCall:
    call: Json
    errors: list[Diagnostic]
    reasons: list[str]

    @classmethod
    def of(cls, call: Json, gates: Gates, schema: Json | None) -> "JudgedCall":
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


def _print_counts(lines: Iterator[str]) -> None:
    for line, count in Counter(lines).most_common():
        print(f"    {count} x {line}")


def test_the_gates_refuse_exactly_the_calls_that_break_their_schema(data, listing, rulebook):
    calls, gates = read_jsonl(data / "livemcpbench/calls.jsonl"), admin_gates(rulebook)
    schemas = {(identifier(each["server"]), each["name"]): each["inputSchema"] for each in listing}
    trials = [
        JudgedCall.of(
            call, gates, schemas.get((identifier(call["server_name"]), call["tool_name"]))
        )
        for call in calls
    ]
    print(f"Calls: {len(trials)}, of which the gates refuse {sum(bool(t.errors) for t in trials)}")

    accepted = [trial for trial in trials if trial.call["status"] in ACCEPTED]
    refused = [trial for trial in accepted if trial.errors]
    print(f"  accepted by the server: {len(accepted)}, of which the gates refuse {len(refused)}")
    _print_counts(trial.line("; ".join(trial.reasons) or "NO REASON") for trial in refused)

    faulted = [t for t in trials if t.call["is_error"] and ARGUMENT_ERROR.search(t.call["result"])]
    passed = [trial for trial in faulted if not trial.errors]
    print(f"  argument errors at the server: {len(faulted)}")
    print(f"  of those, caught first: {len(faulted) - len(passed)}; let through:")
    _print_counts(trial.line(f"{trial.call['result']:.130}") for trial in passed)

    misses = [trial for trial in trials if not trial.agrees]
    print(f"  the gates and the other validator agree on {len(trials) - len(misses)}")
    assert accepted
    assert [t.line(f"gates: {t.errors}, validator: {t.reasons}") for t in misses] == []
