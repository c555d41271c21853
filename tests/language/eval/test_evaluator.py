import pytest

from sayso.language.eval.evaluator import (
    Answer,
    Ask,
    CallFailed,
    CallFailure,
    CheckFailed,
    Refuse,
    advance,
    look_ahead,
)
from sayso.language.values import Origin, lift, unknown
from tests.support.plans import arguments, begin, is_write, progress, ready, results_from

REFUSED = CallFailure("no", answered=True)
LATER = {"$unknown": ["s1"]}


def lookahead(text, **known):
    return look_ahead(begin(text), results_from(known), is_write)


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        ("a = shop.read()\nb = shop.read()", ["s1", "s2"]),
        ("a = shop.read()\nb = shop.read(x=a)\nc = shop.read()", ["s1", "s3"]),
        ("a = shop.read()\nb = shop.read(x=a)\nc = shop.read(x=b)\nd = shop.read()", ["s1"]),
        ("for i in 'ab':\n a = shop.read()\n shop.read(x=a)", ["s1[0]", "s1[1]"]),
        ("for i in 'ab':\n if shop.read(): continue\n shop.read()", ["s1[0]", "s1[1]"]),
        ("for i in 'ab':\n if shop.read(): break", ["s1[0]"]),
        ("for i in 'a':\n x = [shop.read() for j in range(3) if j]", ["s1[0][1]", "s1[0][2]"]),
        ("x = min('ab', key=lambda c: shop.read())", ["s1[0]", "s1[1]"]),
        ("x = any(shop.read() for c in 'ab')", ["s1[0]"]),
        ("x = shop.read() or shop.read()", ["s1"]),
        ("x = 1\nif shop.read(): x = shop.read()\nshop.read(a=1)", ["s1", "s3"]),
        ("x = 1\nif shop.read(): x = 2\nshop.read(a=x)", ["s1"]),
        ("if shop.read(): cart.write()\nshop.read()", ["s1"]),
        ("if shop.read(): ask('which?')\nshop.read()", ["s1"]),
        ("check(shop.read(), 'm')\nshop.read()", ["s1"]),
        ("shop.read()\ncart.write()\nshop.read()", ["s1"]),
        ("cart.write()\nshop.read()", ["s1"]),
        ("undo()\nshop.read()", ["s1"]),
    ],
)
def test_what_is_ready(text, steps):
    assert ready(text) == steps


@pytest.mark.parametrize(
    ("text", "end"),
    [
        ("answer(1.5, show=[1])\ncart.write()", Answer(lift("1.5"), lift([1]))),
        ("x = 1", Answer(None, None)),
        ("ask('which?')", Ask(lift("which?"))),
        ("refuse('no')", Refuse(lift("no"))),
        ("n = 2\ncheck(n > 2, f'{n} is enough')", CheckFailed(lift("2 is enough"), 2)),
        ("check(1 / 0, f'{1 / 0}')", CheckFailed(lift("f'{1 / 0}'"), 1, "Division by zero.")),
    ],
)
def test_ends(text, end):
    assert progress(text).end == end


def test_an_end_waits_for_earlier_calls():
    text = "a = shop.read()\nb = shop.read()\nc = [\n  1 / 0]"
    assert progress(text, {"s2": REFUSED}).end is None
    both = progress(text, {"s1": REFUSED, "s2": REFUSED}).end
    assert isinstance(both, CallFailed)
    assert both.call.step == "s1"
    error = progress(text, {"s1": 1, "s2": 2}).end
    assert (error.code, error.line) == ("evaluation_error", 4)


def test_passed_checks_are_listed_by_their_source_message():
    text = "check(1, 'one')\nx = shop.read()\ncheck(2, f'{x}')"
    assert progress(text).passed_checks == ("one",)
    assert progress(text, {"s1": "private"}).passed_checks == ("one", "f'{x}'")


def test_a_chain_asks_for_each_result_twice():
    cursor, asked, known = begin("x = 0\n" + "x = shop.read(a=x)\n" * 100), [], {}

    def results(call):
        asked.append(call.step)
        return known.get(call.step)

    while not (step := advance(cursor, results, is_write)).end:
        cursor, [call] = step.cursor, step.ready
        known[call.step] = lift(len(known))
    assert len(asked) == 200


def test_a_cursor_can_be_used_again():
    cursor = progress("xs = [1]\na = shop.read()\nxs.append(2)\nanswer(xs + [a])").cursor
    for result in (3, 4):
        end = advance(cursor, results_from({"s1": result}), is_write).end
        assert end.text == lift(f"[1, 2, {result}]")


@pytest.mark.parametrize(
    "use", ["cart.write(a=r.id)", "shop.read(a=r)", "check(r, 'm')", "if r: ask('?')", "ask(r)"]
)
def test_needing_a_lost_result_is_an_error(use):
    end = progress(f"r = cart.write()\n{use}", {"s1": unknown()}).end
    assert (end.code, end.line) == ("result_lost", 2)


def test_a_lost_result_that_only_the_answer_needs_drops_the_reply():
    text = "r = cart.write()\nid = r.id\ncart.write()\nanswer(f'{id} {shop.read(a=id)}')"
    assert ready(text, {"s1": unknown()}) == ["s2"]
    assert progress(text, {"s1": unknown(), "s2": 1}).end == Answer(None, None)


def test_the_marks_of_an_argument_name_go_to_its_value():
    [call] = progress("cart.write(**{name: 1})", name=lift("a", Origin(untrusted=True))).ready
    assert call.args["a"].origin.untrusted


@pytest.mark.parametrize("untrusted", [False, True])
def test_a_hint_offers_only_unmarked_keys(untrusted):
    error = progress("x = row.titel", row=lift({"title": 1}, Origin(untrusted=untrusted))).end
    assert ("title" in error.hint) != untrusted


def test_lookahead_lists_writes_with_what_is_known_of_them():
    ahead = lookahead("a = shop.read()\nfor i in [1, 2]:\n cart.write(n=i, of=[a, 0])\nanswer(a)")
    assert [(call.step, arguments(call)) for call in ahead.writes] == [
        ("s2[0]", {"n": 1, "of": [LATER, 0]}),
        ("s2[1]", {"n": 2, "of": [LATER, 0]}),
    ]
    assert (ahead.complete, ahead.error) == (True, None)


def test_lookahead_does_not_trust_a_read_after_a_write():
    text = "cart.write()\ncart.write()\ncart.write(a=shop.read())"
    ahead = lookahead(text, s1="done", s4="stale")
    assert [arguments(call) for call in ahead.writes] == [{}, {"a": {"$unknown": ["s4"]}}]


@pytest.mark.parametrize(
    "barrier",
    [
        "check(r, 'm')",
        "check(0, 'm')",
        "if r: answer('x')",
        "for x in r: undo()",
        "cart.write(**r)",
    ],
)
def test_lookahead_stops_at_what_is_undecided(barrier):
    ahead = lookahead(f"r = cart.write()\n{barrier}\ncart.write()")
    assert ([call.step for call in ahead.writes], ahead.complete) == (["s1"], False)


def test_lookahead_reports_only_certain_errors():
    assert lookahead("cart.write()\nx = [][0]").error.line == 2
    assert lookahead("if cart.get_cart(): x = [][0]").error is None
    assert lookahead("x = attempt([shop.read(), [][0]])").error is None


def test_an_item_assignment_evaluates_its_right_side_before_its_key():
    text = "d = {}\nd[shop.read()] = cart.write()"
    assert ready(text) == ["s2"]
    assert ready(text, {"s2": 1}) == ["s1"]
