"""The retail example's MCP server, without Sayso."""

import json
from pathlib import Path

import pytest
from mcp.server.mcpserver.exceptions import ToolError

from examples.retail.retail_server.arithmetic import calculate
from examples.retail.retail_server.desk import Desk
from examples.retail.retail_server.records import Database, Unreadable

FILE = Path(__file__).parents[2] / "examples" / "retail" / "db.json"


@pytest.fixture
def desk():
    return Desk(Database.load(FILE))


def balance(desk):
    return desk.get_user_details("demo").payment_methods["gift_card_12"].balance


def test_each_new_item_gets_its_own_price_and_the_gift_card_pays_the_difference(desk):
    order = desk.modify_pending_order_items(
        "#W1001", ["7101", "7201"], ["7102", "7202"], "gift_card_12"
    )
    assert [(line.price, line.options["size"]) for line in order.items] == [
        (41.0, "2 litres"),
        (92.1, "L"),
    ]
    assert (order.payment_history[-1].amount, balance(desk)) == (8.7, 11.3)


def test_a_cancel_refunds_only_what_is_still_paid(desk):
    desk.modify_pending_order_payment("#W1003", "paypal_13")
    refund = desk.cancel_pending_order("#W1003", "no longer needed").payment_history[3:]
    assert [(each.payment_method_id, each.amount) for each in refund] == [("paypal_13", 34.5)]
    assert balance(desk) == 54.5


@pytest.mark.parametrize(
    ("tool", "args", "why"),
    [
        ("cancel_pending_order", ("#W1002", "no longer needed"), "status is delivered"),
        ("modify_pending_order_payment", ("#W1001", "gift_card_12"), "holds 20.00"),
        ("modify_pending_order_items", ("#W1001", ["7101"], ["7103"], "paypal_13"), "available"),
        ("modify_pending_order_items", ("#W1001", ["7101"], ["7102"], "paypal_21"), "no such"),
        ("return_delivered_order_items", ("#W1002", ["7102"] * 2, "gift_card_12"), "that often"),
        ("return_delivered_order_items", ("#W1002", ["7102"], "paypal_13"), "the way it was paid"),
    ],
)
def test_a_refused_write_changes_nothing(desk, tool, args, why):
    with pytest.raises(ToolError, match=why):
        getattr(desk, tool)(*args)
    assert desk.db == Database.load(FILE)


def test_calculate_does_sums():
    assert calculate(" -(0.1 + 0.2) * 10 / 4") == "-0.75"


@pytest.mark.parametrize("text", ["2 ** 8", "len('a')", "1 / 0", "1e999", "True", "", "1+" * 300])
def test_calculate_does_nothing_else(text):
    with pytest.raises(ToolError):
        calculate(text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_database_loads_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "db.json").write_text(FILE.read_text(), encoding=encoding, newline="\r\n")
    assert Database.load(tmp_path / "db.json") == Database.load(FILE)


@pytest.mark.parametrize(
    ("text", "why"),
    [
        (None, "cannot be read"),
        ("{", "is not JSON"),
        (json.dumps({"products": {"1": {}}}), r"at products\.1\.name"),
    ],
)
def test_a_bad_database_is_named_with_its_fault(tmp_path, text, why):
    if text:
        (tmp_path / "db.json").write_text(text)
    with pytest.raises(Unreadable, match=why):
        Database.load(tmp_path / "db.json")
