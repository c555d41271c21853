import pytest

from sayso.authoring.drill.mutations import SeenCall, format_path, leaf_paths, mutations
from sayso.contracts.contract import Contract
from sayso.contracts.messages import ToolDefinition
from sayso.contracts.tool import Tool


def mutated_values(value, schema, seen=(), within=None, **contract):
    tool = Tool(
        agent="a",
        remote_name="t",
        trusted_agent=True,
        contract=Contract(effect="write", **contract),
        definition=ToolDefinition(name="t", input_schema={"properties": {"x": schema}}),
    )
    path = ("x", *within) if within else leaf_paths({"x": value}, "x")[0]
    return [args["x"] for args, _ in mutations(tool, {"x": value}, path, seen)]


@pytest.mark.parametrize(
    ("value", "schema", "first"),
    [
        (100, {"maximum": 100}, 99),
        (True, {}, False),
        ("open", {"enum": ["open", "shut"]}, "shut"),
        ("2030-12-31T09:00", {}, "2031-01-01T09:00"),
        ("abc", {"maxLength": 3}, "abx"),
        ([{"n": 1}, 5], {}, [{"n": 2}, 5]),
        (["open"], {"items": {"enum": ["open", "shut"]}}, ["shut"]),
    ],
)
def test_a_changed_value_fits_the_schema(value, schema, first):
    assert mutated_values(value, schema)[0] == first


def test_each_field_is_changed_once_before_any_is_changed_again():
    items = [{"tags": ["a", "b"], "size": {"max-h": 1}}, {"tags": [], "n": None}]
    assert list(map(format_path, leaf_paths({"x": items}, "x"))) == [
        "x[0].tags[0]",
        'x[0].size["max-h"]',
        "x[1].n",
        "x[0].tags[1]",
        "x[1].tags",
    ]


def test_only_the_named_place_changes_and_only_if_it_is_there():
    items = [{"w": 1, "h": 1}, {"w": 1, "h": 1}]
    assert mutated_values(items, {}, within=(1, "h"))[0] == [{"w": 1, "h": 1}, {"w": 1, "h": 2}]
    assert (
        mutated_values(items, {}, within=(2, "h")) == mutated_values("text", {}, within=(0,)) == []
    )
    assert items[1] == {"w": 1, "h": 1}


def test_an_id_is_never_guessed_and_a_lasting_write_keeps_to_what_the_plan_writes():
    listed = SeenCall({}, {"items": [{"id": "A1"}, {"id": "a1"}, {"id": "B2"}]}, is_write=False)
    written = SeenCall({"x": "C3"}, None, is_write=True)
    grounded = {"x": "any"}
    assert mutated_values("A1", {}, [listed], grounded=grounded, undo="a.t()") == ["B2"]
    assert mutated_values("A1", {}, [listed], grounded=grounded) == []
    assert mutated_values("A1", {}, [listed, written], grounded=grounded) == ["C3"]


def test_a_list_of_ids_gets_another_known_id_or_loses_one():
    listed = SeenCall({}, {"items": [{"id": "A1"}, {"id": "B2"}]}, is_write=False)
    grounded = {"x": "any"}
    assert mutated_values(["A1"], {}, [listed], grounded=grounded, undo="a.t()") == [["B2"]]
    assert mutated_values(["A1", "C3"], {}, [listed], grounded=grounded) == [["C3"]]
