import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from sayso.contracts.configuration import Goal, Playbook
from sayso.planning.playbooks.matching import Playbooks


def playbook(*patterns, **keys):
    return Playbook(patterns=patterns, **{"plan": "pass", **keys})


PLAYBOOKS = Playbooks(
    {
        "pay": playbook("[please] pay {who:text} [{cents:money}]", "pay the {k:ordinal} bill"),
        "note": playbook("note {what:passage}", description="Keep a note"),
        "balance": playbook("(what's|show) my balance[s]", "note my balance"),
        "order": playbook("order [{n:int}] {what:text} [(fast {speed=2}|slowly {speed=slow})]"),
        "track": playbook("track ({id:code}|tag {tag:word})", "track (now;here)", listed=False),
    }
)


@pytest.mark.parametrize(
    ("intent", "name", "slots"),
    [
        ("WHAT\u2019S my balance?", "balance", {}),
        ("whats  my\nbalances", "balance", {}),
        ("note my balance", "balance", {}),
        (
            "Please, pay O'Neil & Sons (UK) $12.50.",
            "pay",
            {"who": "O'Neil & Sons (UK)", "cents": 1250},
        ),
        ("pay the last bill", "pay", {"k": -1}),
        ("order twenty two #4 bolts fast", "order", {"n": 22, "what": "#4 bolts", "speed": 2}),
        ("order 2-person tents slowly", "order", {"what": "2-person tents", "speed": "slow"}),
        ("order -2 tents", "order", {"what": "-2 tents"}),
        ("order salt and pepper", "order", {"what": "salt and pepper"}),
        ('order "Eat, Pay Love"', "order", {"what": "Eat, Pay Love"}),
        ("note milk. Note eggs", "note", {"what": "milk. Note eggs"}),
        ("track Ord-12.", "track", {"id": "Ord-12"}),
        ("track tag Red", "track", {"tag": "Red"}),
        ("track here now", "track", {}),
    ],
)
def test_a_match_and_its_slots(intent, name, slots):
    match = PLAYBOOKS.match(intent)
    assert match.name == name
    assert {slot: value for slot, value in match.slots.items() if value is not None} == slots


@pytest.mark.parametrize(
    "intent",
    [
        "",
        "pay",
        "don't pay Ann",
        "show my balance twice",
        "pay Ann and show my balance",
        "pay Ann, then order tea",
        "pay Ann and pay Bob",
        "note milk; please pay Ann",
        "track red",
        "track tag red blue",
        pytest.param("note " + "a" * 4000, id="too long"),
    ],
)
def test_part_of_an_intent_is_no_match(intent):
    assert PLAYBOOKS.match(intent) is None


def test_slots_that_were_not_filled_are_none():
    assert PLAYBOOKS.match("pay Ann").slots == {"who": "Ann", "cents": None, "k": None}


def test_a_catch_all_comes_last_however_well_it_fits():
    playbooks = Playbooks(
        {"rest": playbook("a b {x:text}", catch_all=True), "a": playbook("a {x:text}")}
    )
    assert playbooks.match("a b c").name == "a"
    assert Playbooks({"rest": playbook("{x:text}", catch_all=True)}).match("a, b").slots == {
        "x": "a, b"
    }


def test_the_plan_and_the_success_checks_fit_the_request():
    plan, success = "pay()\nif tip:\n    tip()", "if tip:\n    check(tipped)"
    playbooks = Playbooks(
        {"pay": playbook("pay [{tip:int}]", plan=plan, goal=Goal(success=success))}
    )
    plain, tipped = playbooks.match("pay").playbook, playbooks.match("pay 2").playbook
    assert (plain.plan, plain.goal.success) == ("pay()", None)
    assert (tipped.plan, tipped.goal.success) == ("pay()\ntip()", "check(tipped)")


def test_abilities_are_descriptions_or_examples():
    assert PLAYBOOKS.abilities() == ["pay WHO", "Keep a note", "whats my balance", "order WHAT"]


def test_a_highly_ambiguous_pattern_is_matched_in_time():
    playbooks = Playbooks({"p": playbook(" a ".join(f"{{x{i}:text}}" for i in range(12)) + " end")})
    assert playbooks.match("a " * 1990) is None
    assert playbooks.match("a " * 1990 + "end").name == "p"


@given(st.text())
@example("Milk & Eggs (2)")
def test_a_text_slot_holds_only_what_was_typed(text):
    text = f"x {text}"  # With a word in it, the passage cannot be empty.
    slots = Playbooks({"note": playbook("notate {what:passage}")}).match(f"notate {text}").slots
    assert slots["what"].startswith("x")
    assert slots["what"] in text
