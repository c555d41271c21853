"""Writes NESTFUL's nested call sequences as plans, and checks the dependencies that the gates find.

A sequence is valid if each call names a specified tool, gives every required argument and no
unspecified one, each of the specified type and among the allowed values, and refers only to earlier
labels and to fields that their tools are specified to return. Where a name has two specifications,
either may serve.

Validity is judged without Sayso. A valid sequence must pass the gates, and an invalid one must
not. In both, each step must depend on exactly the steps whose labels it refers to. Many sequences
are wrong only in their types, so all are tried again on tools whose inputs are untyped.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import pytest
from jsonschema import Draft202012Validator

from sayso.contracts.messages import ToolDefinition
from sayso.policy.gates import GateReport
from tests.public_data.gates import Definitions, admin_gates, call_text, rulebook_of
from tests.public_data.jsonl import Json, read_jsonl

pytestmark = pytest.mark.data

ANSWER = "var_result"
REFERENCE = re.compile(r"\$(var\d+)([.\[][^$]*)?\$")
PATH_PART = re.compile(r"\.([^.\[]+)|\[(\d+)\]")
INPUT_KEYS = ("query_parameters", "path_parameters", "parameters", "arguments")
NUMBERS = {"integer", "number"}
TYPES = {name: name for name in ("string", "boolean", "array", "object", *NUMBERS)} | {
    "float": "number"
}

ChosenSpecs = Sequence[ToolDefinition | None]
"""For each call of a sequence, the specification that it is taken to mean."""


def schema_of(spec: object) -> Json:
    """A parameter's specification as JSON Schema. Constraints in any other form are ignored."""
    if not isinstance(spec, dict):
        return {}
    schema = object_of(spec["properties"]) if spec.get("properties") else {}
    if kind := TYPES.get(str(spec.get("type")).lower()):
        schema["type"] = kind
    if "items" in spec:
        schema["items"] = schema_of(spec["items"])
    allowed = spec.get("enum") or spec.get("allowed_values")
    if allowed and isinstance(allowed, list) and kind != "array":
        schema["enum"] = [*allowed, *([spec["default_value"]] if "default_value" in spec else [])]
    return schema


def object_of(fields: Json) -> Json:
    return {
        "type": "object",
        "properties": {name: schema_of(spec) for name, spec in fields.items()},
        "required": [n for n, s in fields.items() if isinstance(s, dict) and s.get("required")],
    }


def specified(specs: list[Json], *, typed: bool) -> dict[str, list[ToolDefinition]]:
    """Each name's specifications. A second one is served under a numbered name."""
    found: dict[str, list[ToolDefinition]] = {}
    for spec in specs:
        same = found.setdefault(spec["name"], [])
        inputs = {name: each for key in INPUT_KEYS for name, each in spec.get(key, {}).items()}
        schema = object_of(inputs)
        if not typed:
            schema["properties"] = {name: {} for name in inputs}
        same.append(
            ToolDefinition(
                name=f"{spec['name']}_{len(same) + 1}" if same else spec["name"],
                input_schema=schema,
                output_schema=object_of(spec["output_parameters"]),
            )
        )
    return found


def references(value: object) -> Iterator[re.Match[str]]:
    if isinstance(value, str):
        yield from REFERENCE.finditer(value)
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from references(part)


def path_of(reference: re.Match[str]) -> list[str | int]:
    return [field or int(index) for field, index in PATH_PART.findall(reference[2] or "")]


def schema_at(schema: Json, path: list[str | int]) -> Json | None:
    """The schema of that part of a result, or None if the result has no such part."""
    for part in path:
        container = "array" if isinstance(part, int) else "object"
        if schema.get("type", container) != container:
            return None
        if isinstance(part, int):
            schema = schema.get("items", {})
        elif not schema.get("properties"):
            schema = {}
        elif part in schema["properties"]:
            schema = schema["properties"][part]
        else:
            return None
    return schema


def flaws(steps: list[Json], chosen: ChosenSpecs) -> Iterator[str]:
    results: dict[str, Json] = {}
    specifications = iter(chosen)
    for step in steps:
        for reference in references(step["arguments"]):
            if reference[1] not in results:
                yield "a label that no earlier step defines"
            elif schema_at(results[reference[1]], path_of(reference)) is None:
                yield "a field that the tool does not return"
        if step["name"] == ANSWER:
            continue
        if definition := next(specifications):
            yield from _argument_flaws(step["arguments"], definition.input_schema, results)
        else:
            yield "a tool that is not specified"
        results[step["label"]] = (definition.output_schema if definition else None) or {}


def _argument_flaws(arguments: Json, schema: Json, results: Mapping[str, Json]) -> Iterator[str]:
    if set(schema["required"]) - arguments.keys():
        yield "a required argument left out"
    for name, value in arguments.items():
        wanted = schema["properties"].get(name)
        if wanted is None:
            yield "an argument that is not specified"
        elif any(references(value)):
            if _clash(value, wanted, results):
                yield "a reference of the wrong type"
        else:
            for error in Draft202012Validator(wanted).iter_errors(value):
                yield f"a literal that breaks `{error.validator}`"


def _clash(value: object, wanted: Json, results: Mapping[str, Json]) -> bool:
    """Whether a value that holds references is certain to have another type than is wanted."""
    if isinstance(value, str) and (reference := REFERENCE.fullmatch(value)):
        kind = (schema_at(results.get(reference[1], {}), path_of(reference)) or {}).get("type")
    else:
        kind = {"str": "string", "list": "array", "dict": "object"}[type(value).__name__]
    kinds = {kind, wanted.get("type")}
    return None not in kinds and len(kinds) == 2 and kinds != NUMBERS


def source_of(value: Any) -> str:
    """An argument in the plan language. Text around a reference makes it a concatenation."""
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key!r}: {source_of(part)}' for key, part in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(source_of, value))}]"
    if not any(references(value)):
        return repr(value)
    if whole := REFERENCE.fullmatch(value):
        return whole[1] + "".join(f"[{part!r}]" for part in path_of(whole))
    pieces, end = [], 0
    for reference in references(value):
        pieces += [repr(value[end : reference.start()]), f"str({source_of(reference[0])})"]
        end = reference.end()
    return " + ".join([*pieces, repr(value[end:])])


def plan_of(sequence: Json, chosen: ChosenSpecs) -> str:
    lines, specifications = [], iter(chosen)
    for step in sequence["output"]:
        if step["name"] == ANSWER:
            lines.append(f'answer("Done.", show={source_of(step["arguments"])})')
            continue
        definition = next(specifications)
        sources = {name: source_of(value) for name, value in step["arguments"].items()}
        tool = definition.name if definition else step["name"]
        lines.append(f"{step['label']} = {call_text(sequence['subset'], tool, sources)}")
    return "\n".join(lines)


def true_dependencies(calls: list[Json]) -> dict[str, set[str]]:
    labelled: dict[str, str] = {}
    found = {}
    for number, call in enumerate(calls, 1):
        labels = {reference[1] for reference in references(call["arguments"])}
        found[f"s{number}"] = {labelled[label] for label in labels & labelled.keys()}
        labelled[call["label"]] = f"s{number}"
    return found


def misses_in(report: GateReport, reasons: set[str], truth: dict[str, set[str]]) -> Iterator[str]:
    if reasons and report.ok:
        yield f"it passed, with {' and '.join(sorted(reasons))}"
    if not reasons and not report.ok:
        yield f"it was refused: {' '.join(found.message for found in report.diagnostics)}"
    if (found := {step.id: set(step.depends_on) for step in report.steps}) != truth:
        yield f"its dependencies are {truth}, not {found}"


@pytest.mark.parametrize("typed", [True, False], ids=["typed", "untyped"])
def test_only_valid_sequences_pass_and_all_have_their_true_dependencies(data, typed):
    specs = json.loads((data / "nestful/specs.json").read_text("utf-8"))
    sequences = read_jsonl(data / "nestful/sequences.jsonl")
    tools = {subset: specified(each, typed=typed) for subset, each in specs.items()}
    definitions: Definitions = {
        subset: {each.name: each for same in named.values() for each in same}
        for subset, named in tools.items()
    }
    gates = admin_gates(rulebook_of(definitions))
    totals: dict[str, Counter[str]] = {"Valid": Counter(), "Invalid": Counter()}
    by_reason: Counter[str] = Counter()
    misses: list[str] = []
    for sequence in sequences:
        steps = sequence["output"]
        calls = [step for step in steps if step["name"] != ANSWER]
        named: Mapping[str, ChosenSpecs] = tools[sequence["subset"]]
        options = [named.get(call["name"], [None]) for call in calls]
        judged = ((set(flaws(steps, each)), each) for each in product(*options))
        reasons, chosen = min(judged, key=lambda pair: len(pair[0]))
        truth = true_dependencies(calls)
        report = gates.verify(plan_of(sequence, chosen))
        found = list(misses_in(report, reasons, truth))
        misses += (f"{sequence['id']}: {miss}" for miss in found)
        by_reason.update(sorted(reasons))
        totals["Invalid" if reasons else "Valid"].update(
            sequences=1,
            calls=len(calls),
            dependencies=sum(map(len, truth.values())),
            passed=int(report.ok),
            missed=int(bool(found)),
        )
    print("Inputs with their types and allowed values" if typed else "Inputs by name alone")
    for kind, counts in totals.items():
        print(f"  {kind}:", ", ".join(f"{count} {name}" for name, count in counts.items()))
    print("  Invalid by reason (a sequence may have several):")
    for reason, count in by_reason.most_common():
        print(f"    {count:3} {reason}")
    assert totals["Valid"]
    assert misses == []
