import re

import pytest

from sayso.authoring.propose.model_examples import model_examples
from sayso.authoring.propose.plan_text import propose
from sayso.contracts.configuration import Agent, Configuration
from sayso.contracts.messages import ToolDefinition
from sayso.contracts.route import Route
from sayso.contracts.rulebook import Rulebook
from sayso.language.limits import MAX_SOURCE_LENGTH
from tests.support.scripted_model import scripted_model

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


def record(**fields):
    return {"type": "object", "properties": fields, "required": list(fields)}


def many(item):
    return {"type": "array", "items": item}


def mcp(name, /, **fields):
    return ToolDefinition(name=name, input_schema=record(**fields))


def rest(name, address, /, returns=None, **fields):
    method, path = address.split()
    keys = dict.fromkeys(re.findall(r"\{(\w+)\}", path), NUMBER)
    places = {n: {"name": n, "location": "path" if n in keys else "field"} for n in keys | fields}
    route = Route(method=method, path=path, arguments=places)
    schema = record(**keys, **fields)
    return ToolDefinition(name=name, input_schema=schema, output_schema=returns, route=route)


def rulebook_of(definitions):
    tools = {d.name: {"effect": "read" if d.name[:3] == "get" else "write"} for d in definitions}
    configuration = Configuration(agents={"a": Agent(tools=tools)})
    return Rulebook.of(configuration, {"a": {each.name: each for each in definitions}})


def proposed(*definitions, examples=None):
    """The proposal, and its statements with each made-up name as N1, N2 and so on."""
    rulebook = rulebook_of(definitions)
    proposal = propose(rulebook, [t for t in rulebook.tools.values() if t.is_write], examples or {})
    names = {}
    text = re.sub(
        r'"sayso\w+"', lambda n: names.setdefault(n[0], f"N{len(names) + 1}"), proposal.text
    )
    lines = [line for line in text.splitlines() if line and not line.startswith("#")]
    assert not lines or len(rulebook.plan(proposal.text).body) == len(lines)
    return proposal, lines


def test_tools_without_paths_are_tied_together_by_their_names():
    proposal, lines = proposed(
        mcp("delete_projects", projectNames=many(TEXT)),
        mcp("close_task", task_id=TEXT),
        mcp("add_task", projectName=TEXT, label=TEXT),
        mcp("create_projects", projects=many(record(name=TEXT))),
        mcp("clear_everything"),
        mcp("delete_invoice", invoice_id=TEXT),
        mcp("add_report", sql=TEXT),
    )
    assert lines == [
        'a.create_projects(projects=[{"name": N1}])',
        "task_1 = a.add_task(projectName=N1, label=N2)",
        "a.close_task(task_id=task_1.id)",
        "a.delete_projects(projectNames=[N1])",
    ]
    assert proposal.left_out.keys() == {"a.clear_everything", "a.delete_invoice", "a.add_report"}


def test_an_id_is_never_used_for_another_kind_of_record():
    repo_key, own_key = record(id=NUMBER, repo=TEXT), record(id=NUMBER, fingerprint=TEXT)
    proposal, lines = proposed(
        rest("create_repo_key", "POST /repo/keys", repo_key, label=TEXT),
        rest("get_key", "GET /me/keys/{id}", own_key),
        rest("delete_key", "DELETE /me/keys/{id}"),
        rest("edit_settings", "PATCH /me/settings", theme=TEXT),
    )
    assert lines == ["a.create_repo_key(label=N1)"]
    assert "# a.delete_key(id=...)" in proposal.text


def test_a_value_that_old_records_may_share_aims_nothing():
    kind = {"enum": ["novel", "atlas"]}
    proposal, _ = proposed(
        mcp("create_book", kind=kind, days=NUMBER),
        mcp("delete_books", kind=kind),
        mcp("purge_books", days=NUMBER),
        mcp("set_option", key=kind, value=TEXT),
    )
    assert [tool.name for tool in proposal.covered] == ["a.create_book"]


def test_a_renamed_record_is_deleted_by_its_new_name():
    _, lines = proposed(
        rest("create_tag", "POST /tags", record(), name=TEXT),
        rest("rename_tag", "POST /tags/{name}/rename", new_name=TEXT),
        rest("delete_tag", "DELETE /tags/{name}"),
    )
    assert lines[2:] == [
        "a.rename_tag(name=N2, new_name=N3)",
        "a.delete_tag(name=N3)",
        "a.delete_tag(name=N1)",
    ]


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"type": "string", "examples": ["8h"]}, '"8h"'),
        ({"type": "string", "default": "EUR"}, '"EUR"'),
        ({"type": "string", "examples": ["https://elsewhere.example"]}, "N1"),
        ({"anyOf": [{"type": "null"}, {"enum": ["x\n", "y"]}]}, r"'x\\n'"),
        ({"type": "string", "pattern": r"^\d{3}-[a-c]$"}, r'"\d{3}-[a-c]"'),
        ({"type": "string", "format": "date"}, r'"\d{4}-\d\d-\d\d"'),
        ({"type": "string", "format": "email"}, r'"\w+@example.com"'),
        ({"type": "integer", "exclusiveMinimum": 100, "multipleOf": 7}, "112"),
        ({"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}, "0.5"),
        (many({"const": 1}) | {"minItems": 2}, r"\[1, 1\]"),
    ],
)
def test_a_value_fits_its_schema(schema, value):
    _, [line] = proposed(mcp("create_thing", part=schema))
    assert re.fullmatch(rf"a.create_thing\(part={value}\)", line)


@pytest.mark.parametrize(
    "schema",
    [{"$ref": "#"}, {"type": "string", "pattern": "^(((#+)+)+)+$"}, {"format": "uri"}],
)
def test_an_impossible_argument_costs_only_its_write(schema):
    proposal, lines = proposed(mcp("create_thing", part=schema), mcp("create_note", tag=TEXT))
    assert (list(proposal.left_out), len(lines)) == (["a.create_thing"], 1)


def test_a_large_service_gets_a_plan_that_fits():
    fields = {f"field{n}": TEXT for n in range(9)}
    proposal, _ = proposed(*(rest(f"add{n}", f"PUT /x{n}/{{id}}", **fields) for n in range(600)))
    assert len(proposal.text) < MAX_SOURCE_LENGTH
    assert len(proposal.covered) == 600 - len(proposal.postponed) > 100


@pytest.mark.anyio
async def test_a_model_gives_values_but_cannot_aim_a_call():
    tools = mcp("create_job", name=TEXT, every=TEXT, size=NUMBER), mcp("delete_job", name=TEXT)
    async with scripted_model() as model:
        model.say("planner", '{"every": "8h", "name": "production", "size": "big"}')
        create = rulebook_of(tools).tools["a.create_job"]
        planner = model.models("planner")["planner"]
        examples = await model_examples(planner, [create], lambda _, text: text, print)
    _, lines = proposed(*tools, examples=examples)
    assert re.fullmatch(r'a.create_job\(name=N1, every="8h", size=\d\)', lines[0])
    assert lines[1] == "a.delete_job(name=N1)"


def test_values_suit_a_real_server_and_an_edit_changes_them():
    total = {"type": "string", "format": "decimal", "pattern": r"^-?\d{0,7}(?:\.\d{0,2})?$"}
    state = {"enum": ["low", "normal", "high"], "default": "normal"}
    flag = {"type": "boolean", "default": False}

    def tool(name, address):
        made = rest(name, address, record(id=NUMBER), total=total, state=state, paid=flag, dry=flag)
        made.input_schema["required"] = [n for n in ("id", "total") if n in made.route.arguments]
        return made

    _, (create, edit) = proposed(tool("add", "POST /bills"), tool("edit", "PATCH /bills/{id}"))
    assert re.fullmatch(r'.*\(total="\d\.50", state="normal", paid=False\)', create)
    assert re.fullmatch(r'.*, total="\d\.50", state="low", paid=True\)', edit)
