import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.privacy.detection.detector import Detector
from sayso.privacy.screening import Screen
from sayso.privacy.vault import Secret, Vault

HOME = 'Löwen "Hof", Au/Inn 🏠'


def vault(*values, kind="PERSONAL"):
    return Vault(Secret(type=kind, value=each) for each in values)


@pytest.mark.parametrize(
    "spelling",
    [
        HOME.upper(),
        HOME.replace(" ", "\n"),
        HOME.replace('"', "&quot;"),
        quote(HOME),
        quote(HOME, safe="").lower(),
        quote_plus(HOME),
        json.dumps(HOME)[1:-1],
        json.dumps(json.dumps(HOME)[1:-1])[1:-1],
    ],
)
def test_a_value_is_found_however_it_is_escaped(spelling):
    assert vault(HOME).mask(f"to={spelling}&x=1") == "to=<PERSONAL_1>&x=1"


def test_a_short_value_is_found_only_as_a_word():
    names = vault("Ann", "王明", "Will", kind="PERSON")
    masked = names.mask(r"Anna planned\nann, 请给王明发; Will will")
    assert masked == r"Anna planned\n<PERSON_1>, 请给<PERSON_2>发; <PERSON_3> will"


def test_values_that_overlap_or_differ_in_case_leave_nothing_and_keep_their_numbers():
    held = vault("The Old Mill", "Mill Lane West", "Rose", "rose", "PERSONAL")
    masked = held.mask("The Old Mill Lane West; rose, Rose")
    assert masked == "<PERSONAL_1><PERSONAL_2>; <PERSONAL_4>, <PERSONAL_3>"
    assert held.mask(masked) == masked


def test_adding_to_a_vault_changes_no_earlier_one():
    first = vault("Quillfeather")
    second, third = (first.plus(vault(each).secrets) for each in ("The Wrens", "Larkrise"))
    text = "The Wrens, Larkrise"
    assert [each.mask(text) for each in (first, second, third)] == [
        text,
        "<PERSONAL_2>, Larkrise",
        "The Wrens, <PERSONAL_2>",
    ]
    assert first.unknown("<PERSONAL_2> <ROW_1>") == ["<PERSONAL_2>"]


def test_only_some_types_block_until_a_contract_declares_the_value():
    held = vault("Zelda Quux", kind="PERSON").plus(vault("943 476 5919", kind="UK_NHS").secrets)
    text = "<PERSON_1> <UK_NHS_1>"
    assert held.restore(text) == "Zelda Quux 943 476 5919"
    assert not (held.blocks(text) or held.detects(held.restore(text)))
    assert held.plus(vault("Zelda Quux").secrets).blocks(text)


@given(st.lists(st.text("ab", min_size=9, max_size=40), max_size=8), st.text("ab", max_size=30))
def test_no_long_value_survives(values, glue):
    masked = vault(*values).mask(glue + glue.join(values) + glue)
    assert not [each for each in values if each in masked]


def test_a_screen_takes_cues_from_fields_and_gives_a_card_one_placeholder():
    screen = Screen(Detector().detect)
    cards = {"card_number": 4111111111111111, "url": "/pay?card=4111%201111%201111%201111"}
    rest = {"phone": 2025550143, "cents": 2025550144, "form": {"key": "ssn", "value": "536221947"}}
    assert screen(cards | rest) == rest | {
        "card_number": "<CREDIT_CARD_1>",
        "url": "/pay?card=<CREDIT_CARD_1>",
    }
    masked = Vault(screen.found).mask(rest)
    assert masked == rest | {
        "phone": "<PHONE_NUMBER_1>",
        "form": {"key": "ssn", "value": "<US_SSN_1>"},
    }
