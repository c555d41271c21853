import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from sayso.contracts.configuration import Playbook
from sayso.planning.playbooks.matching import Playbooks
from sayso.planning.playbooks.patterns import BadPattern, slot_names

PHRASES = {
    "loop": ["again <loop>"],
    "p0": ["{n:int}"],
    **{f"p{i + 1}": [f"<p{i}> <p{i}>"] for i in range(30)},
}


def test_slots_are_found_through_phrases():
    assert slot_names("pay <p2> [now {soon=true}]", PHRASES) == {"n", "soon"}


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        (" ", "1 to 2000 characters"),
        ("a ]", "closes nothing"),
        ("[a)", "closes nothing"),
        ("a ()", "not a pattern"),
        ("{n}", "no known kind"),
        ("{class:int}", "cannot name a slot"),
        ("<loop>", "contains itself"),
        ("<p30>", "too large"),
        ("(" * 30 + "a" + ")" * 30, "nest more than"),
        ("(a;b;c;d;e;f)", "more than 120 ways"),
        ("[a]" * 30, "more than 120 ways"),
    ],
)
def test_a_bad_pattern_names_its_cause(pattern, cause):
    with pytest.raises(BadPattern, match=cause):
        slot_names(pattern, PHRASES)


@given(st.lists(st.sampled_from([*"()[]{}<>|;\\ a", "{n:int}", "{x:text}", "{t=1}", "<p1>"])))
@example(["(a|{x:text})", " ", "[<p1>]", "{t=1}"])
def test_whatever_is_accepted_can_be_matched_and_shown(pieces):
    pattern = f"go ({''.join(pieces)})"  # An intent with no words matches nothing.
    try:
        slots = slot_names(pattern, PHRASES)
    except BadPattern:
        return
    playbooks = Playbooks({"p": Playbook(patterns=[pattern], plan="pass", phrases=PHRASES)})
    (sentence,) = playbooks.abilities()
    match = playbooks.match(sentence.replace("N", "1"))
    assert match.slots.keys() == slots
