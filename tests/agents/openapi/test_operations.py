import json

import pytest

from sayso.agents.openapi.catalog import catalog_of
from sayso.agents.openapi.schemas import MAX_SIZE
from sayso.contracts.configuration import Agent
from sayso.contracts.schemas import Schema
from tests.support.recording_service import document

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


def catalog(content, names=None, url="http://127.0.0.1:1", **settings):
    return catalog_of(json.dumps(content).encode(), Agent(url=url, tools={}, **settings), names)


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def record(**fields):
    return {"type": "object", "properties": fields}


def saving(schema, **more):
    content = {"content": {"application/json": {"schema": schema}}}
    return {"operationId": "save", "requestBody": content, "responses": {"200": content}} | more


def tool(schema, path="/things", schemas=None, **more):
    content = document({path: {"post": saving(schema, **more)}}, components={"schemas": schemas})
    return catalog(content).tools["save"]


def places(definition):
    return {name: each.location for name, each in definition.route.arguments.items()}


def test_arguments_are_the_parameters_and_the_fields_of_the_body():
    shared = [{"in": "query", "name": "a", "schema": TEXT}, {"$ref": "#/x/trace"}]
    own = [{"in": "query", "name": "a", "schema": NUMBER, "required": True}]
    body = record(title=TEXT) | {"required": ["title"]}
    item = {"parameters": shared, "post": saving(body, parameters=own)}
    content = document({"/t/{id}": item}, x={"trace": {"in": "header", "name": "X-Trace"}})
    save = catalog(content).tools["save"]
    assert places(save) == {"id": "path", "a": "query", "X-Trace": "header", "title": "field"}
    assert save.input_schema["required"] == ["id", "a", "title"]
    assert save.input_schema["properties"]["a"] == NUMBER


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "array", "items": TEXT},
        {"type": "object"},
        record(id=TEXT),
        {"oneOf": [record(a=TEXT), record(b=TEXT)]},
    ],
)
def test_a_body_that_its_fields_cannot_stand_for_is_one_argument(schema):
    assert places(tool(schema, "/t/{id}")) == {"id": "path", "body": "body"}


def test_parameters_that_share_a_name_or_have_an_odd_one_are_renamed():
    names = [("query", "id"), ("query", "body"), ("query", "filter[a]"), ("cookie", "id")]
    save = tool(TEXT, "/t/{id}", parameters=[{"in": at, "name": name} for at, name in names])
    expected = {"id", "query_id", "cookie_id", "query_body", "filter_a_", "body"}
    assert save.route.arguments.keys() == expected


def test_no_argument_can_replace_a_credential():
    names = [("header", "X-Key"), ("header", "Authorization"), ("header", "Host"), ("query", "key")]
    operation = {"operationId": "a", "parameters": [{"in": at, "name": n} for at, n in names]}
    settings = {"url": "http://127.0.0.1:1/?key=k", "headers": {"x-key": "k"}}
    assert places(catalog(document({"/a": {"get": operation}}), **settings).tools["a"]) == {}


def test_all_of_is_merged_and_each_direction_leaves_out_the_others_fields():
    base = record(id=NUMBER | {"readOnly": True}, password=TEXT | {"writeOnly": True})
    more = record(name=TEXT) | {"required": ["id", "name"]}
    save = tool({"allOf": [ref("Base"), more]}, schemas={"Base": base})
    assert list(save.input_schema["properties"]) == ["name", "password"]
    assert save.input_schema["required"] == ["name"]
    assert set(save.output_schema["properties"]) == {"id", "name"}


@pytest.mark.parametrize(
    ("field", "fits", "breaks"),
    [
        (TEXT | {"nullable": True, "enum": ["a"]}, None, "b"),
        (TEXT | {"x-nullable": True}, None, 1),
        ({"allOf": [ref("Name")], "nullable": True}, None, 1),
        ({"type": ["string", "null"]}, None, 1),
        (NUMBER | {"minimum": 0, "exclusiveMinimum": True}, 1, 0),
        ({"oneOf": [record(a=TEXT), record(b=TEXT)]}, {"a": "x"}, 1),
        (TEXT | {"required": True, "maxLength": "9", "enum": [1]}, "1", 1),
    ],
)
def test_a_field_takes_what_its_version_of_openapi_means(field, fits, breaks):
    schema = Schema(tool(record(x=field), schemas={"Name": TEXT}).input_schema)
    assert not schema.mismatches({"x": fits})
    assert schema.mismatches({"x": breaks})


def test_a_schema_that_refers_to_itself_takes_data_of_any_depth():
    node = record(name=TEXT, child=ref("Node"))
    schema = Schema(tool(ref("Node"), schemas={"Node": node}).input_schema)
    assert not schema.mismatches({"child": {"child": {"child": {"name": "x"}}}})
    assert schema.mismatches({"child": 1})


def test_a_schema_does_not_depend_on_the_operations_that_were_listed_before_it():
    ring = {f"S{n}": record(next=ref(f"S{(n + 1) % 3}"), leaf=ref("Leaf")) for n in range(3)}
    paths = {f"/{name}": {"post": saving(ref(name), operationId=name)} for name in ring}

    def pins(names):
        parts = {"components": {"schemas": ring | {"Leaf": record(name=TEXT)}}}
        tools = catalog(document({name: paths[name] for name in names}, **parts)).tools
        return {tool.pin for tool in tools.values()}

    assert pins(paths) == {pin for name in paths for pin in pins([name])}


def test_schemas_that_all_refer_to_each_other_are_cut_to_a_bounded_size():
    tangle = {f"S{n}": record(**{f"f{m}": ref(f"S{m}") for m in range(30)}) for n in range(30)}
    save = tool(ref("S0"), schemas=tangle)
    assert "f2" in save.input_schema["properties"]["f1"]["properties"]
    assert len(json.dumps(save.input_schema)) < 2 * MAX_SIZE
    assert "$ref" not in save.model_dump_json()


@pytest.mark.parametrize(
    ("odd", "cause"),
    [
        (saving(ref("Gone")), "#/components/schemas/Gone names nothing"),
        (saving({"$ref": "other.yaml#/A"}), "outside the document"),
        ({"parameters": [{"$ref": "#/paths/~1odd/post/parameters/0"}]}, "refers to itself"),
        ({"parameters": [{"in": "nowhere", "name": "a"}]}, "an `in`"),
        ({"parameters": [{"in": "header", "name": "a\nb"}]}, "cannot be the name of a header"),
        ({"servers": [{"url": "https://other.invalid"}]}, "another host, other.invalid"),
        (7, "must be a mapping"),
    ],
)
def test_one_odd_operation_costs_only_itself(odd, cause):
    found = catalog(document({"/odd": {"post": odd}, "/fine": {"get": {}}}))
    assert list(found.tools) == ["get_fine"]
    [why] = found.left_out.values()
    assert why.startswith("POST /odd: ")
    assert cause in why


@pytest.mark.parametrize(
    ("url", "stated", "base_path"),
    [
        ("", {"swagger": "2.0", "basePath": "/v1/"}, "/v1"),
        ("/", {"servers": [{"url": "/{v}", "variables": {"v": {"default": "v2"}}}]}, "/v2"),
        ("", {"servers": [{"url": "https://a.invalid/a"}, {"url": "http://127.0.0.1/b"}]}, "/b"),
        ("", {"servers": [{"url": "https://a.invalid/a"}]}, ""),
        ("/mine", {"servers": [{"url": "/v1"}]}, ""),
        ("/.", {"servers": [{"url": "/v1"}]}, ""),
    ],
)
def test_only_a_url_with_no_path_takes_the_documents(url, stated, base_path):
    found = catalog(document({"/a": {"get": {}}}, **stated), url=f"http://127.0.0.1:1{url}")
    assert found.tools["get_a"].route.base_path == base_path


def test_a_pin_covers_the_route_and_no_other_operation():
    schemas = {"A": record(b=ref("B")), "B": record(a=ref("A"))}
    other = {"/other": {"post": saving(ref("B"), operationId="other")}}

    def pin(path="/t", method="post", place="query", others=None, names=None):
        save = saving(ref("A"), parameters=[{"in": place, "name": "q"}])
        content = document((others or {}) | {path: {method: save}}, components={"schemas": schemas})
        return catalog(content, names).tools["save"].pin

    assert pin() == pin(others=other) == pin(others=other, names={"save"})
    assert len({pin(), pin(path="/u"), pin(method="delete"), pin(place="header")}) == 4
