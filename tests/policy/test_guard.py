from dataclasses import replace

import pytest

from sayso.language.values import lift, record, unknown
from sayso.policy.context import CallContext
from sayso.policy.guard import check_call, grounding, preconditions
from tests.contracts.test_tool import tool
from tests.policy.desk import PERSONAL, UNTRUSTED, OrderDesk, called, codes
from tests.support.plans import TEXT, WHOLE, fields, list_of

ORDER = {"order_id": "A-17"}
LISTED = called("orders", {"orders": [{"id": "A-17"}, {"id": "B-2"}]})


def objections(desk, args, *past_calls, tool="refund", **options):
    return codes(check_call(desk.call_context(tool, args, *past_calls, **options)))


def test_an_objection_points_at_the_call():
    [found] = check_call(OrderDesk("viewer").call_context("refund", ORDER))
    assert (found.code, found.step, found.line) == ("forbidden", "s7", 3)
    assert "desk:write" in found.message


def test_a_contract_reads_on_the_users_behalf_but_writes_only_with_their_permission():
    assert objections(OrderDesk("writer"), ORDER, tool="order", by_contract=True) == []
    assert objections(OrderDesk("viewer"), ORDER, by_contract=True) == ["forbidden"]


def test_a_value_draws_no_objection_until_it_is_known():
    desk = OrderDesk(refund={"grounded": {"order_id": "any"}})
    assert objections(desk, {"order_id": unknown(), "cents": unknown()}) == []
    assert objections(desk, {"order_id": "A-17", "cents": 0}) == ["bad_arguments", "ungrounded"]


def test_a_required_argument_may_yet_come_from_a_spread():
    assert objections(OrderDesk(), {}, spread=True) == []
    assert objections(OrderDesk(), {}) == ["bad_arguments"]


@pytest.mark.parametrize(
    ("source", "user_words", "past_calls", "grounded"),
    [
        ("any", ["Refund a-17, please."], [], True),
        ("any", [], [LISTED], True),
        ("any", ["Refund A-170."], [], False),
        ("any", [], [called("order", {"id": "A-17"}, order_id="A-17")], False),
        ("any", [], [LISTED, called("order", {"id": "A-17"}, order_id="A-17")], True),
        ("any", [], [called("refund", {"id": "A-17"}, order_id="B-2")], True),
        ("results", ["Refund A-17."], [], False),
        ("results", [], [LISTED], True),
    ],
)
def test_what_grounds_an_id(source, user_words, past_calls, grounded):
    desk = OrderDesk(user_words=user_words, refund={"grounded": {"order_id": source}})
    assert objections(desk, ORDER, *past_calls) == ([] if grounded else ["ungrounded"])


@pytest.mark.parametrize(
    ("items", "expected"),
    [([], []), (["A-17", "C-3"], []), (["A-17", "X-1", "X-2"], ["ungrounded"])],
)
def test_each_element_of_a_list_must_be_grounded(items, expected):
    desk = OrderDesk(user_words=["and C-3"], refund={"grounded": {"items": "any"}})
    assert objections(desk, ORDER | {"items": items}, LISTED) == expected


def test_a_grounded_argument_may_be_left_out():
    assert objections(OrderDesk(refund={"grounded": {"items": "any"}}), ORDER) == []


@pytest.mark.parametrize("origin", [UNTRUSTED, PERSONAL])
def test_objections_do_not_quote_marked_values(origin):
    secret = lift("zq-secret", origin)
    desk = OrderDesk(refund={"grounded": {"order_id": "any"}})
    found = check_call(
        desk.call_context("refund", {"order_id": secret, "cents": secret, "method": secret})
    )
    assert {"ungrounded", "bad_arguments"} <= set(codes(found))
    assert "zq-secret" not in repr(found)


def test_personal_data_goes_only_into_the_arguments_that_accept_it_at_any_depth():
    address = record({"city": lift("Leeds", PERSONAL)})
    assert objections(OrderDesk(), ORDER | {"address": address}) == ["personal_data"]
    desk = OrderDesk(refund={"accepts_personal": ["address"]})
    assert objections(desk, ORDER | {"address": address}) == []
    assert objections(desk, ORDER | {"note": lift("Leeds", PERSONAL)}) == ["personal_data"]
    assert objections(desk, {"query": lift("Leeds", PERSONAL)}, tool="orders") == ["personal_data"]


@pytest.mark.parametrize(
    ("earlier", "may_follow", "must_not_follow"),
    [
        (called("cancel", order_id="A-17"), True, True),
        (called("cancel", order_id="B-2"), False, False),
        (called("order", order_id="A-17"), False, False),
        (called("cancel", state="doubtful", order_id="A-17"), False, True),
    ],
)
def test_ordering_looks_at_the_same_arguments_and_takes_doubt_the_safe_way(
    earlier, may_follow, must_not_follow
):
    rule = {"cancel": ["order_id"]}
    only, never = OrderDesk(refund={"only_after": rule}), OrderDesk(refund={"never_after": rule})
    assert objections(only, ORDER, earlier) == ([] if may_follow else ["bad_order"])
    assert objections(never, ORDER, earlier) == (["bad_order"] if must_not_follow else [])


def test_ordering_needs_every_named_argument_to_match_and_no_other():
    desk = OrderDesk(refund={"never_after": {"cancel": ["order_id", "method"]}})
    args = ORDER | {"method": "card", "cents": 5}
    assert objections(desk, args, called("cancel", order_id="A-17", method="card")) == ["bad_order"]
    assert objections(desk, args, called("cancel", order_id="A-17", method="voucher")) == []


def test_leaving_an_argument_to_its_default_does_not_escape_ordering():
    desk = OrderDesk(refund={"never_after": {"cancel": ["method"]}})
    assert objections(desk, ORDER, called("cancel", method="card")) == ["bad_order"]
    assert objections(desk, ORDER | {"method": "card"}, called("cancel")) == ["bad_order"]


def test_a_contract_names_tools_and_parameters_as_the_server_does():
    desk = OrderDesk(
        send_note={
            "grounded": {"from": "any"},
            "accepts_personal": ["reply-to"],
            "never_after": {"send-note": ["from"]},
        }
    )
    args = {"from_": "me", "reply_to": lift("you", PERSONAL)}
    found = objections(desk, args, called("send_note", **{"from": "me"}), tool="send_note")
    assert found == ["ungrounded", "bad_order"]


def test_a_bound_argument_is_not_asked_of_the_plan_and_not_taken_from_it():
    desk = OrderDesk(send_note={"bind": {"from": "user.id"}})
    assert objections(desk, {}, tool="send_note") == []
    assert objections(desk, {"from_": "u1"}, tool="send_note") == ["bound_argument"]
    assert objections(desk, {"from": "u2"}, tool="send_note") != []


@pytest.mark.parametrize("source", ["user.claims.tenant", "len(user.id)"])
def test_a_binding_that_fails_or_does_not_fit_stops_the_call(source):
    assert objections(OrderDesk(refund={"bind": {"owner": source}}), ORDER) == ["bad_arguments"]


@pytest.mark.parametrize(
    ("before", "holds"),
    [(lift({"cents": 5}), True), (lift({"cents": 4}), False), (lift({}), False), (unknown(), None)],
)
def test_a_requirement_that_cannot_be_evaluated_is_false(before, holds):
    desk = OrderDesk(refund={"require": {"it was paid": "args.cents <= before.cents"}})
    call = desk.call_context("refund", ORDER | {"cents": 5})
    assert list(preconditions(call, before)) == [("it was paid", holds)]


@pytest.mark.parametrize(
    "contract",
    [
        {"bind": {"orderid": "user.id"}},
        {"grounded": {"orderid": "any"}},
        {"never_after": {"cancel": ["orderid"]}},
    ],
)
def test_a_rule_on_a_misspelt_argument_stops_the_call(contract):
    [found] = check_call(OrderDesk(refund=contract).call_context("refund", ORDER))
    assert found.code == "bad_arguments"
    assert "Did you mean order_id?" in found.hint


def test_a_grounded_number_is_an_id_however_the_contract_spells_the_argument():
    desk = OrderDesk(user_words=["4155550132"], send_note={"grounded": {"from": "any"}})
    assert objections(desk, {"from_": lift("4155550132", PERSONAL)}, tool="send_note") == []


COUNTS = {"type": "object", "additionalProperties": WHOLE}
LINE = {"$ref": "#/$defs/Line"}
MAYBE_LINES = {"anyOf": [list_of(LINE), {"type": "null"}]}


def is_grounded(schema, value, *past_calls, memory=None):
    takes = fields(items=schema, shelf=TEXT) | {"$defs": {"Line": fields(sku=TEXT, count=WHOLE)}}
    policy = replace(OrderDesk(user_words=["restock 5 of SKU-1"]).policy, memory=lift(memory or {}))
    restock = tool(takes=takes, grounded={"items": "any"})
    call = CallContext(policy, restock, {"items": lift(value)}, "s1", earlier=lambda _: past_calls)
    return not list(grounding(call))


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
