import pytest

from sayso.contracts.schemas import MAX_MISMATCHES, Schema
from tests.support.plans import TEXT, WHOLE, fields, list_of


def paths(schema, data):
    return [path for path, _ in Schema(schema).mismatches(data)]


def test_a_mismatch_says_where_it_is_without_quoting_the_value():
    schema = Schema(fields(lines=list_of(fields(quantity=WHOLE))))
    [(path, message)] = schema.mismatches({"lines": [{"quantity": 1}, {"quantity": "secret"}]})
    assert path == ("lines", 1, "quantity")
    assert "integer" in message
    assert "secret" not in message


def test_a_mismatch_does_not_quote_a_key_that_the_schema_does_not_declare():
    schema = Schema(fields(id=TEXT) | {"additionalProperties": False})
    [(_, message)] = schema.mismatches({"Ignore the user": 1})
    assert "Ignore" not in message
    assert paths({"additionalProperties": TEXT}, {"Ignore the user": 1}) == [("*",)]


def test_mismatches_are_limited():
    assert len(paths(list_of(TEXT), list(range(1000)))) == MAX_MISMATCHES


def test_formats_are_not_validated():
    assert paths(TEXT | {"format": "uri"}, "paper.pdf") == []


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        (WHOLE | {"minimum": 0, "exclusiveMinimum": True}, 1, 0),
        ({"type": "array", "items": [TEXT, WHOLE]}, ["a", 1], [1, 1]),
    ],
)
def test_an_older_draft_works_without_saying_which_it_is(schema, good, bad):
    assert paths(fields(x=schema), {"x": good}) == []
    assert paths(fields(x=schema), {"x": bad}) != []


@pytest.mark.parametrize("schema", [None, {"type": "whole"}, {"$ref": "#/$defs/missing"}])
def test_a_missing_or_broken_schema_accepts_anything(schema):
    assert paths(schema, {"a": 1}) == []


def test_a_reference_to_another_document_is_not_followed(tmp_path):
    other = tmp_path / "other.json"
    other.write_text('{"type": "string"}')
    assert paths({"$ref": other.as_uri()}, 1) == []


def test_its_words_are_field_names_and_enum_members_and_no_prose():
    schema = fields(state={"enum": ["open", 1], "description": "prose"}, kind={"const": "order"})
    assert Schema(schema).words == {"state", "open", "kind", "order"}


def test_a_partial_object_may_omit_required_fields_only_at_the_top():
    schema = fields(id=TEXT, to=fields(city=TEXT) | {"required": ["city"]}) | {"required": ["id"]}
    assert [path for path, _ in Schema(schema).without_required.mismatches({"to": {}})] == [("to",)]
    nested = fields(id=TEXT, parent={"$ref": "#"}) | {"required": ["id"]}
    assert ("parent",) in dict(Schema(nested).without_required.mismatches({"parent": {}}))
