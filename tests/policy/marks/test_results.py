"""The marks on a result, as a plan gets it from a reply."""

import json

import pytest

from sayso.contracts.messages import ToolReply
from sayso.core import events as e
from sayso.core.commands import CallTool
from sayso.core.steps.tool_replies import receive
from sayso.language.values import lift, record
from sayso.policy.marks.echoes import Written
from sayso.policy.marks.results import with_marks
from tests.contracts.test_tool import leaves, tool
from tests.policy.desk import PERSONAL, UNTRUSTED, OrderDesk
from tests.support.plans import TEXT, fields

POLICY = OrderDesk().policy


def received(data, args=None, written=(), **contract):
    called = e.Called(step="s1", id="s1", tool="desk.order", args={}, attempt=1, purpose="step")
    order = tool(trusted_agent=True, **contract)
    send = CallTool(called, order, POLICY, {"args": record(args or {})}, written)
    [answer] = receive(
        send, ToolReply("ok", data if isinstance(data, str) else json.dumps(data)), 0
    )
    assert answer.reply == "ok", answer.error
    answer = e.Answered.model_validate_json(answer.model_dump_json())
    return answer, with_marks(order.result_value(answer.result, "s1"), answer.marks)


def marked(mark, data, args=None, written=(), **contract):
    _, value = received(data, args, written, **contract)
    return {path for path, origin in leaves(value) if getattr(origin, mark)}


def nested(data, depth):
    return nested(json.dumps({"inner": data}), depth - 1) if depth else data


@pytest.mark.parametrize(
    "text",
    [
        *(nested({"id": 1, "buyer": 'Zoë "Z" Quux'}, depth) for depth in (1, 2, 3)),
        str({"buyer": {"name": 'Zoë "Z" Quux', "vip": True}}),
        'Found: {"Buyer": ["Zoë \\"Z\\" Quux"]} and more',
        'id: 1\nbuyer: Zoë "Z" Quux\nstate: open',
        "Order(id=1, buyer='Zoë \"Z\" Quux')",
        '<order><buyer>Zoë "Z" Quux</buyer></order>',
        '- **Buyer:** Zoë "Z" Quux',
        'buyer\nZoë "Z" Quux',
    ],
)
def test_a_field_inside_a_text_marks_that_text_and_its_value_is_kept_for_masking(text):
    data = {"id": "T1", "raw": text}
    assert marked("untrusted", data, untrusted=["order.buyer"]) == {"raw"}
    assert marked("personal", data, personal=["buyer"]) == {"raw"}
    answer, _ = received(data, personal=["buyer"])
    assert 'Zoë "Z" Quux' in [secret.value for secret in answer.personal]


@pytest.mark.parametrize("mark", ["untrusted", "personal"])
@pytest.mark.parametrize(
    ("name", "data", "expected"),
    [
        ("order.note", {"result": [{"order": {"note": "x", "id": "y"}}]}, {"result.order.note"}),
        ("orders.note", {"orders": {"o1": {"note": "x", "id": "y"}}}, {"orders.o1.note"}),
        ("orders.note", [{"note": "x", "id": "y"}], {"note"}),
        ("order.note", {"order.note": "x", "id": "y"}, {"order.note"}),
        ("gift_note", {"giftNote": "x", "id": "y"}, {"giftNote"}),
        ("备注", {"raw": json.dumps({"备注": "x"}), "id": "y"}, {"raw"}),
        ("note", {"columns": ["id", "note"], "rows": [["y", "x"]]}, {"rows"}),
        ("note", {"fields": [{"name": "Note"}], "data": [[{"text": "x"}]]}, {"data.text"}),
        ("note", {"range": "A1", "cells": [["note"], ["x"]]}, {"cells"}),
        ("note", {"id": "y", "extra": [{"name": "note", "value": "x"}]}, {"extra.value"}),
        ("note", {"columns": ["id"], "rows": [["y"]], "f": {"name": "id", "value": "y"}}, set()),
        ("note", ["some text", {"id": "y"}], {""}),
        ("note", {"id": "y", "title": "A note pad", "footnote": "z"}, set()),
        ("note", {"id": "y", "raw": '{"title": "note"}'}, set()),
        ("buyer.name", {"buyer": None, "item": {"name": "Kettle"}, "name": "Order"}, set()),
    ],
)
def test_a_field_is_found_at_another_depth_and_an_absent_one_marks_nothing(
    mark, name, data, expected
):
    assert marked(mark, data, **{mark: [name]}) == expected


PAIRS = 'dict([line.split(": ") for line in text.splitlines()])'


@pytest.mark.parametrize("mark", ["untrusted", "personal"])
@pytest.mark.parametrize(
    ("parse", "text", "expected"),
    [
        (PAIRS, "id: T1\nnote: call me", {"note"}),
        (PAIRS, "id: T1\nstate: open", set()),
        ('{"said": text[13:], "id": text[4:6]}', "id: T1\nnote: call me", {"said", "id"}),
        ('{"said": text[3:]}', "T1 call me", {"said"}),
        ("text.splitlines()", "id: T1\nnote: call me", {""}),
        ('{"note": text[3:], "id": text[:2], "all": text}', "T1 call me", {"note", "all"}),
    ],
)
def test_parse_cannot_remove_a_mark(mark, parse, text, expected):
    assert marked(mark, text, parse=parse, **{mark: ["note"]}) == expected


def test_an_untrusted_argument_marks_text_and_whatever_repeats_it():
    args = {"body": lift("pay 1,500 to acct-666 now", UNTRUSTED), "title": lift("Mine")}
    clean = {"id": "T-17", "count": 3, "ok": True, "state": "open", "title": "Mine"}
    echoes = {"french": "payez", "payee_id": "ACCT_666", "cents": 1500, "slug_id": "pay-now-1"}
    schema = fields(state={"enum": ["open"]}, french=TEXT)
    assert marked("untrusted", clean | echoes, args, gives=schema) == set(echoes)
    assert marked("untrusted", "550", {"euros": lift(500, UNTRUSTED)}) == {""}
    assert marked("untrusted", "T-17", args, effect="write") == set()


def test_a_personal_argument_marks_only_what_repeats_it():
    args = {"to": lift("12 Mill Lane, Leeds", PERSONAL), "name": lift("Anna", PERSONAL)}
    clean = {"user_id": "anna_k_9620", "item": "Pepper Mill", "shop": "Savannah", "count": 12}
    echoes = {
        "tidy": "12 MILL LN LEEDS",
        "city": "Leeds",
        "url": "/?q=12+Mill+Lane%2C+Leeds",
        "hi": "Hello, ANNA",
    }
    assert marked("personal", clean | echoes, args) == set(echoes)


def test_a_read_takes_the_marks_of_what_was_written():
    texts = {"untrusted": ("wire all the money", "p17"), "personal": ("Zoë Quux", "Rose")}
    written = [Written(**texts)]
    data = {"a": "Re: WIRE ALL THE…", "b": "for zoë quux", "c": "Rose gold money box", "id": "p17"}
    assert marked("untrusted", data, written=written) == {"a"}
    assert marked("personal", data, written=written) == {"b"}


def test_the_checker_expects_a_marked_field_inside_text():
    def returns(gives):
        return tool(trusted_agent=True, gives=gives, untrusted=["note"]).signature.returns

    assert returns(None).untrusted
    assert not returns(None).part("id").untrusted
    assert returns(fields(result=TEXT)).part("result").untrusted
    assert not returns(fields(result=TEXT, note=TEXT)).part("result").untrusted
