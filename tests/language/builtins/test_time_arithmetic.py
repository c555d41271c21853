"""Instants and durations."""

import json

import pytest

from sayso.language.values import dump, load, text_of
from tests.support.plans import arguments, checked, progress, value_of

T = 'instant("2030-01-31T07:00Z")'


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (f'instant("2030-01-31T09:00+02:00") == {T}', "True"),
        (f'instant("2030-01-31 02:00:00.000 -0500") in {{{T}}}', "True"),
        ('instant("2030-01-31t07:00:00.123456789z")', "2030-01-31T07:00:00.123456Z"),
        ('instant("2030-07-01 09:00", "Europe/Paris")', "2030-07-01T07:00:00Z"),
        ('instant("2030-01-31", zone="-02:00")', "2030-01-31T02:00:00Z"),
        ('instant("2030-01-31T07:00Z", "+05:00")', "2030-01-31T07:00:00Z"),
        ("instant(86400.5)", "1970-01-02T00:00:00.5Z"),
        (f"{T} + days(1) - minutes(90)", "2030-02-01T05:30:00Z"),
        (f'({T} - instant("2030-01-30T01:00Z")) / hours(1)', "30.0"),
        ("[days(1) // hours(5), days(1) % hours(5), -days(1) / 3]", "[4, 'PT4H', '-PT8H']"),
        ("abs(0.5 * hours(-1)) + sum([seconds(1)], days(0))", "PT30M1S"),
        (f"max({T}, instant(0)) != None", "True"),
        (f"f'{{{T}:%d.%m.%Y %H:%M}}'", "31.01.2030 07:00"),
    ],
)
def test_times_compute(source, expected):
    assert text_of(value_of(source)) == expected
    assert not checked(f"cart.write(a={source} if shop.read() else None)").diagnostics


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ('instant("2030-01-31T09:00")', "without a zone"),
        ('instant("2030-01-31")', "without a zone"),
        ('instant("2030-01-31-05:00")', "no time"),
        ('instant("2030-02-30T09:00Z")', "no time"),
        ('instant("01/02/2030")', "no time"),
        ('instant("2030-03-31 02:30", "Europe/Paris")', "skip or repeat"),
        ('instant("2030-10-27 02:30", "Europe/Paris")', "skip or repeat"),
        ('instant("2030-01-31", "Europe/../UTC")', "no such time zone"),
        ('instant("2030-01-31", "Europe")', "no such time zone"),
        ('instant("2030-01-31T09:00+25:00")', "no such time zone"),
        ("instant(1900000000000)", "years 1 to 9999"),
        ('instant("0001-01-01T00:00+01:00")', "years 1 to 9999"),
        ("days(1e300)", "years 1 to 9999"),
        ("instant(None)", "does not work on None"),
        (f'{T} == "2030-01-31T07:00:00Z"', "instant and str"),
        (f'[{{"at": {T}}}] != [{{"at": "2030"}}]', "instant and str"),
        (f'{T} not in ["2030-01-31T07:00:00Z"]', "instant and str"),
        (f"{T} - {T} < 30", "duration and int"),
        (f"{T} + 30", "instant and int"),
        ("days(1) / days(0)", "Division by zero"),
        (f"f'{{{T}:%B}}'", "does not apply"),
    ],
)
def test_what_has_no_sure_meaning_is_an_error(source, cause):
    assert cause in value_of(source).message


def test_the_checker_finds_a_missing_conversion_and_accepts_a_time_as_text():
    time = "instant(shop.product(id='1').id)"
    [error] = checked(f"check({time} == shop.product(id='2').id)").diagnostics
    assert "instant()" in error.hint
    assert not checked(f"cart.add(id={time} + days(1))").diagnostics


def test_a_tool_gets_text_and_the_journal_keeps_the_time():
    [call] = progress(f"cart.write(a={{'at': [{T}]}}, b=hours(36))").ready
    assert arguments(call) == {"a": {"at": ["2030-01-31T07:00:00Z"]}, "b": "P1DT12H"}
    assert not call.args["a"].has_time
    value = value_of(f"[{T} + seconds(0.000001), -days(999999999)]")
    assert load(json.loads(json.dumps(dump(value)))) == value
