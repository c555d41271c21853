from sayso.language.values import lower
from tests.policy.desk import OrderDesk

BOUND = {"bind": {"owner": "user.id", "reference": "call.key", "note": "today"}}


def test_the_runtime_sets_bound_arguments_whatever_the_plan_says():
    call = OrderDesk(refund=BOUND).call_context(
        "refund", {"order_id": "A-17", "owner": "u2"}, key="k1"
    )
    assert call.tool.for_server(call.full_args) == {
        "order_id": "A-17",
        "owner": "u1",
        "reference": "k1",
        "note": "2026-03-01",
    }


def test_the_key_of_a_call_is_unknown_at_the_gate():
    assert not OrderDesk(refund=BOUND).call_context("refund", {}).full_args["reference"].known


def test_a_contract_sees_bound_arguments_and_defaults_but_defaults_are_not_sent():
    desk = OrderDesk(refund={"bind": {"owner": "user.id"}, "lock": 'f"{args.owner}/{args.method}"'})
    call = desk.call_context("refund", {"order_id": "A-17"})
    assert lower(call.lock) == "u1/card"
    assert "method" not in call.full_args
    assert lower(desk.call_context("refund", {"method": "voucher"}).lock) == "u1/voucher"
