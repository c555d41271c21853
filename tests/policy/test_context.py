from sayso.language.values import lower
from tests.policy.desk import Desk

BOUND = {"bind": {"owner": "user.id", "reference": "call.key", "note": "today"}}


def test_the_runtime_sets_bound_arguments_whatever_the_plan_says():
    case = Desk(refund=BOUND).case("refund", {"order_id": "A-17", "owner": "u2"}, key="k1")
    assert case.tool.for_server(case.full_args) == {
        "order_id": "A-17",
        "owner": "u1",
        "reference": "k1",
        "note": "2026-03-01",
    }


def test_the_key_of_a_call_is_unknown_at_the_gate():
    assert not Desk(refund=BOUND).case("refund", {}).full_args["reference"].known


def test_a_contract_sees_bound_arguments_and_defaults_but_defaults_are_not_sent():
    desk = Desk(refund={"bind": {"owner": "user.id"}, "lock": 'f"{args.owner}/{args.method}"'})
    case = desk.case("refund", {"order_id": "A-17"})
    assert lower(case.lock) == "u1/card"
    assert "method" not in case.full_args
    assert lower(desk.case("refund", {"method": "voucher"}).lock) == "u1/voucher"
