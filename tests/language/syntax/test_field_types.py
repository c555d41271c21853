import pytest

from sayso.language.limits import EvaluationError
from sayso.language.syntax.model_steps import field_schema, field_type

OPTIONAL_TEXT = {"anyOf": [{"type": "string"}, {"type": "null"}]}


@pytest.mark.parametrize(
    ("spellings", "schema"),
    [
        (["str", "string", " str "], {"type": "string"}),
        (["int", "integer"], {"type": "integer"}),
        (["float", "number"], {"type": "number"}),
        (["bool", "boolean"], {"type": "boolean"}),
        (["list", "array"], {"type": "array"}),
        (["dict", "object"], {"type": "object"}),
        (["str | None", "None|string"], OPTIONAL_TEXT),
        (["list[str | None]"], {"type": "array", "items": OPTIONAL_TEXT}),
    ],
)
def test_schemas(spellings, schema):
    assert [field_schema(text) for text in spellings] == [schema] * len(spellings)


@pytest.mark.parametrize(
    "text",
    ["", " ", "text", "None", "int | str", "list[", "set[str]", "list[" * 20 + "str" + "]" * 20],
)
def test_an_unsupported_type_is_rejected(text):
    with pytest.raises(EvaluationError) as raised:
        field_schema(text)
    assert raised.value.code == "bad_arguments"
    assert "list[str]" in raised.value.hint


@pytest.mark.parametrize("text", ["int", "bool", "float | None", "list[int]", "list", "dict"])
@pytest.mark.parametrize("untrusted", [True, False])
def test_every_kind_carries_the_mark(text, untrusted):
    assert field_type(text, untrusted).untrusted is untrusted
