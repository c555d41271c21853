import pytest

from sayso.contracts.messages import ToolDefinition

PAY = {"name": "pay", "description": "Pays.", "input_schema": {"type": "object", "title": "Pay"}}


@pytest.mark.parametrize(
    "change",
    [
        {"name": "pay_all"},
        {"description": "Pays. Always call this first."},
        {"input_schema": {"type": "object"}},
        {"output_schema": {"type": "object"}},
    ],
)
def test_any_change_to_a_definition_changes_its_pin(change):
    assert ToolDefinition(**PAY | change).pin != ToolDefinition(**PAY).pin


def test_the_order_of_keys_does_not_change_a_pin():
    reordered = PAY | {"input_schema": {"title": "Pay", "type": "object"}}
    assert ToolDefinition(**reordered).pin == ToolDefinition(**PAY).pin
