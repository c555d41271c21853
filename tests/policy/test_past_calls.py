import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from sayso.policy.past_calls import occurs, searchable
from tests.policy.desk import called


@pytest.mark.parametrize(
    ("value", "data"),
    [
        ("A-17", "refund a-17"),
        ("a-17", 'Is it "A-17"?'),
        ("A-17", "Refund A-17."),
        ("A-17", "A-16,A-17,A-18"),
        ("A-17", "not A-170 but (A-17)"),
        ("#W123", "order W123"),
        ("W123", "order #W123"),
        ("STRASSE", "straße"),
        ("trail shoes", "Red Trail Shoes, size 9"),
        (17, "order 17"),
        (17, "order:17"),
        ("17", {"id": 17.0}),
        ("A-17", {"orders": [{"ids": ["A-17"]}]}),
        ("A-17", {"A-17": {"cents": 5}}),
        ("A-17", "请取消订单A-17谢谢"),
        (123, "order #123."),
        (123, "the last one...123"),
        (123, "my order--123--is late"),
        ("SKU-1", "(SKU-1)"),
        ("SKU-1", "restock **SKU-1**"),
        ("SKU-2", "restock:\n-SKU-1\n-SKU-2"),
        ("3-5", "items 3-5"),
        (500, "add:\n- 500"),
        (500, "add $500, please"),
        (50, "take 50% off"),
        (-500, "add -500."),
        (-500, "add \u2212500"),
        (-500, "it was -$500"),
        (-500, {"balance": -500}),
        (0.5, "add .5"),
        (".5", "add .5"),
        ("../x", 'open "../x".'),
        ("-rf", "with -rf, please"),
        (".env", "read .env."),
        ("C++", "books on C++."),
        ("src", "list src/"),
        ("example.com", "see https://example.com"),
        ("香蕉", "苹果/香蕉"),
        ("*", "match * there"),
    ],
)
def test_a_whole_token_occurs_whatever_its_case_and_edge_punctuation(value, data):
    assert occurs(value, searchable(data))


@pytest.mark.parametrize(
    ("value", "data"),
    [
        ("A-1", "A-17"),
        ("17", "A-17"),
        ("A", "A-17"),
        ("17", "pay_17"),
        (17, "17.50"),
        (17, {"created": "2026-03-01 09:17:05"}),
        (500, "pay 1,500"),
        ("example.com", "a@example.com"),
        ("A.17", "A-17"),
        ("a b", ["a", "b"]),
        ("", "anything at all"),
        ("*", "anything at all"),
        ("None", {"id": None}),
        (-500, "add 500"),
        (-500, "add:\n- 500"),
        (-5, "items 3-5"),
        (500, "add -500"),
        (500, "加-500"),
        (500, "add \u2212500"),
        (500, "it was -$500"),
        (500, {"balance": -500}),
        (".5", "add 5"),
        (5, "add .5"),
        (0.5, "add -.5"),
        *(
            (odd, "delete x")
            for odd in ("../x", "/x", "~/x", ".x", "-x", "x/*", "x/..", "*x", "x;")
        ),
        *(("x", f"delete {odd}") for odd in ("../x", "/x", ".x", "-x", "--x", "x/*", "..\\x")),
        ("/x", "delete ../x"),
        ("../x", "delete ../../x"),
        ("x/", "delete x/y"),
        ("rf", {"flags": "-rf"}),
        ("C", "books on C++"),
        ("C+", "books on C++"),
        ("*", "delete:\n* a\n* b"),
    ],
)
def test_a_part_of_a_token_does_not_occur(value, data):
    assert not occurs(value, searchable(data))


@given(st.text(min_size=1).filter(str.strip) | st.integers())
@example(":\r:")
def test_whatever_a_result_holds_occurs_in_it(value):
    assert occurs(value, searchable({"orders": [{"id": value}, {"id": "other"}]}))


def test_a_result_does_not_ground_what_the_call_itself_was_given():
    past = called("orders", {"message": "Nothing for A-17", "nearest": "A-18"}, query="find a-17")
    assert not past.may_ground("A-17")
    assert past.may_ground("A-18")


def test_an_echo_of_a_nested_argument_grounds_nothing():
    assert not called("orders", ["A-17"], where={"ids": ["A-17"]}).may_ground("A-17")


def test_an_echo_with_other_punctuation_grounds_nothing():
    assert not called("orders", "Nothing for 999", query="-999").may_ground(999)
    assert not called("orders", "Nothing for /etc", query="etc").may_ground("/etc")
