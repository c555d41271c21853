import json
import re

import jsonschema_rs
import pytest
import yaml
from pydantic import ValidationError

from sayso.config.schema import configuration_schema
from sayso.config.short_forms import expand_short_forms
from sayso.config.yaml_document import Document
from sayso.contracts.configuration import Configuration
from tests.support.docs import PAGES, ROOT

SCHEMA = configuration_schema()
VALIDATOR = jsonschema_rs.validator_for(SCHEMA)

PLACES = {
    "Configuration": "{KEY}",
    "Agent": "agents: {a: {<<: {tools: {}}, KEY}}",
    "Contract": "agents: {a: {tools: {t: {<<: {effect: read}, KEY}}}}",
    "Playbook": "playbooks: {p: {<<: {patterns: a, plan: a}, KEY}}",
    "Goal": "playbooks: {p: {patterns: a, plan: a, goal: {KEY}}}",
    "Model": "models: {planner: {<<: {name: a}, KEY}}",
    "OAuth": "agents: {a: {tools: {}, oauth: {<<: {token_url: a, client_id: a, client_secret: a},"
    " KEY}}}",
    "Limits": "limits: {KEY}",
}
SHAPES = (
    *("null", "a", "9 days", "1", '"1"', "true", '"no"', "[]", "[a, 1]", "[[a]]", "[{when: a}]"),
    *("[a, {planner: results}]", "{planner: any}", "{planner: [a]}", "{by: a}"),
)


def load(text):
    return yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))


def configurations():
    for folder in ("app", "examples", "docs", "checks", "benchmarks", "deploy"):
        for path in sorted((ROOT / folder).rglob("*.yaml")):
            if re.search(r"(?m)^agents:", text := path.read_text("utf-8")):
                yield pytest.param(text, id=str(path.relative_to(ROOT)))
    for path in PAGES:
        for text in re.findall(r"(?ms)^```yaml\n(.*?)^```", path.read_text("utf-8")):
            if re.match(r"(agents|roles|models|playbooks|limits):", text):
                yield pytest.param(text, id=str(path.relative_to(ROOT)))


def test_the_published_file_is_current():
    published = json.loads((ROOT / "docs/sayso.schema.json").read_text("utf-8"))
    assert published == SCHEMA, "Run: sayso contracts schema > docs/sayso.schema.json"
    jsonschema_rs.meta.validate(SCHEMA)


@pytest.mark.parametrize("text", sorted(configurations(), key=lambda each: each.id))
def test_it_accepts_each_configuration_in_the_repository(text):
    VALIDATOR.validate(load(text))


def test_a_variable_may_stand_for_any_scalar():
    tool = {"effect": "${EFFECT}", "timeout": "${SECONDS:-5}", "idempotent": "${SAFE}"}
    assert VALIDATOR.is_valid({"agents": {"a": {"tools": {"t": tool}}}})


@pytest.mark.parametrize("record", PLACES)
def test_it_accepts_each_shape_that_sayso_does(record):
    keys = SCHEMA["$defs"].get(record, SCHEMA)["properties"]
    texts = [PLACES[record].replace("KEY", f"{k}: {shape}") for k in keys for shape in SHAPES]
    refused = [text for text in texts if not VALIDATOR.is_valid(load(text))]
    assert refused
    assert [text for text in refused if is_read(text)] == []


@pytest.mark.parametrize(
    "slip",
    ["grouned: a", "effect: change", "effect: null", "settle: 2s", "undo: [a]", "approval: a"],
)
def test_it_refuses_a_mistake(slip):
    assert not VALIDATOR.is_valid(load(PLACES["Contract"].replace("KEY", slip)))


def is_read(text):
    try:
        found = Configuration.model_validate(expand_short_forms(Document(text.encode(), {}).data))
    except ValidationError:
        return False
    return "by" not in found.models  # Loading refuses this unknown role later.
