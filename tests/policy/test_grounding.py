from dataclasses import replace

import pytest

from sayso.language.values import lift
from sayso.policy.context import CallContext
from sayso.policy.grounding import grounding
from tests.contracts.test_tool import tool
from tests.policy.desk import Desk, called
from tests.support.plans import TEXT, WHOLE, fields, list_of

COUNTS = {"type": "object", "additionalProperties": WHOLE}
LINE = {"$ref": "#/$defs/Line"}
MAYBE_LINES = {"anyOf": [list_of(LINE), {"type": "null"}]}


def is_grounded(schema, value, *facts, memory=None):
    takes = fields(items=schema, rulebook_cache=TEXT) | {
        "$defs": {"Line": fields(sku=TEXT, count=WHOLE)}
    }
    setting = replace(Desk(said=["restock 5 of SKU-1"]).setting, memory=lift(memory or {}))
    restock = tool(takes=takes, grounded={"items": "any"})
    case = CallContext(setting, restock, {"items": lift(value)}, "s1", earlier=lambda: facts)
    return not list(grounding(case))


@pytest.mark.parametrize(
    ("schema", "value", "expected"),
    [
        (COUNTS, {"SKU-1": 5}, True),
        (COUNTS, {"SKU-999": 5}, False),
        (COUNTS, {"SKU-1": -5}, False),
        (COUNTS, {"shelf": 5}, False),
        ({}, [{"SKU-1": {"SKU-999": None}}], False),
        (MAYBE_LINES, [{"sku": "SKU-1", "count": 5}], True),
        (MAYBE_LINES, [{"sku": "SKU-1", "SKU-999": 5}], False),
        ({"additionalProperties": LINE}, {"SKU-1": {"count": 5}}, True),
        ({"additionalProperties": LINE}, {"count": {"count": 5}}, False),
    ],
)
def test_a_key_needs_grounding_unless_the_schema_lists_it_there(schema, value, expected):
    assert is_grounded(schema, value) is expected


def test_a_key_may_come_from_a_result_or_from_inside_a_remembered_value():
    assert is_grounded(COUNTS, {"SKU-2": 5}, called("orders", {"SKU-2": 0}))
    assert is_grounded(COUNTS, {"SKU-2": 5}, memory={"usual": {"SKU-2": 1}})
    assert not is_grounded(COUNTS, {"usual": 5}, memory={"usual": {"SKU-2": 1}})
