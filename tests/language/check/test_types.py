import pytest

from sayso.language.check.types import ANY, from_schema, type_of
from sayso.language.values import Origin, lift, record
from tests.support.plans import TEXT, WHOLE, fields, list_of


def always(path):
    return True


def test_only_free_text_is_untrusted():
    schema = fields(n=WHOLE, state={"enum": ["open"]}, notes=list_of(TEXT), other={})
    type_ = from_schema(schema, always)
    marked = {name for name, part in type_.fields.items() if part.untrusted}
    assert marked == {"notes", "other"}
    assert not from_schema(fields(n=WHOLE), always).untrusted


def test_paths_are_followed_where_there_is_no_schema():
    type_ = from_schema(None, lambda path: path == ("rows", 0, "memo"))
    assert type_.part("rows").item.part("memo").untrusted
    assert not type_.part("rows").item.part("id").untrusted


def test_references_and_alternatives():
    schema = {
        **fields(a={"anyOf": [{"$ref": "#/$defs/a~1b"}, {"type": "null"}]}),
        "$defs": {"a/b": fields(n={**WHOLE, "nullable": True})},
    }
    assert str(from_schema(schema).part("a")) == "None or dict"
    assert str(from_schema(schema).part("a").part("n")) == "None or int"


def test_a_schema_may_refer_to_itself():
    node = fields(memo=TEXT, children=list_of({"$ref": "#"}))
    assert from_schema(node, lambda path: "memo" in path).part("children").untrusted


def test_a_schema_that_doubles_at_each_level_is_truncated():
    below = [{"$ref": f"#/$defs/{level + 1}"} for level in range(60)]
    levels = {str(level): fields(a=ref, b=ref) for level, ref in enumerate(below)}
    assert from_schema({"$ref": "#/$defs/0", "$defs": levels}).kinds == {"dict"}


@pytest.mark.parametrize(
    "schema", [None, True, {}, {"type": "file"}, {"type": {}}, {"$ref": "other.json"}, {"anyOf": 3}]
)
def test_what_cannot_be_read_is_any(schema):
    assert from_schema(schema) == ANY


@pytest.mark.parametrize(
    ("schema", "is_open"),
    [
        (fields(a=TEXT), False),
        ({**fields(a=TEXT), "additionalProperties": False}, False),
        ({**fields(a=TEXT), "additionalProperties": {}}, True),
        ({**fields(a=TEXT), "patternProperties": {"^x": TEXT}}, True),
        (fields(), True),
    ],
)
def test_when_other_fields_are_possible(schema, is_open):
    assert from_schema(schema).open == is_open


def test_the_type_of_a_value_keeps_each_fields_mark():
    type_ = type_of(record({"id": lift(1), "note": lift(["x"], Origin(untrusted=True))}))
    assert (str(type_.part("id")), type_.part("id").untrusted) == ("int", False)
    assert type_.part("note").item.untrusted
