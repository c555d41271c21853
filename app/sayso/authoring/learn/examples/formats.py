"""Gives a literal another value of the same format."""

import base64
import random
import re
import string
import uuid
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone

from sayso.authoring.conventions.vocabulary import PROSE, word_set
from sayso.authoring.learn.data import IDS, is_time
from sayso.planning.prompts.type_signatures import words

_random = random.SystemRandom()  # An earlier run's leftovers must never come up again.
_KINDS = (string.ascii_lowercase, string.ascii_uppercase, string.digits)
_MIN_RANDOM = 5  # With fewer characters, a random text could be some record's name.
_ONE_LINE = word_set("name subject summary title")
_QUANTITIES = word_set(
    "age amount balance capacity cents cost count days duration height hours length minutes "
    "points price priority qty quantity rating score seats seconds size stock time total value "
    "weight width year"
)
_COLOUR = re.compile(r"(#?)[0-9a-fA-F]{6}")
_DECIMAL = re.compile(r"-?[0-9]{1,12}\.[0-9]{1,4}")
_WORD = re.compile(r"[\w-]+|[\w.+-]+@[\w.-]+")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_BASE64 = re.compile(r"([A-Za-z0-9+/]{4})+([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")
_ENDING = re.compile(r"@[\w.-]+$|\.[A-Za-z]{1,5}$|\s*$")
_URL = re.compile(r"([a-z][a-z0-9+]*://[^/?#]+)([^?#]*)(.*)", re.DOTALL)


def is_colour(name: str, value: object) -> bool:
    found = isinstance(value, str) and _COLOUR.fullmatch(value)
    return bool(found and (found[1] or {"color", "colour"} & {*words(name)}))


def is_decimal(value: object) -> bool:
    """Whether it is an amount written as text, such as "12.50"."""
    return isinstance(value, str) and bool(_DECIMAL.fullmatch(value))


def padded(value: object) -> object:
    """A word or an e-mail address with spaces around it, which many servers trim."""
    return f" {value} " if isinstance(value, str) and _WORD.fullmatch(value) else value


def alternatives(name: str, value: object, *, awkward: bool) -> Iterator[object]:
    """Other values, best first. The later ones are for a schema that is strict about the format."""
    yield (first := _varied(name, value, awkward=awkward))
    if first == value:
        return
    yield _varied(name, value, awkward=False)
    if isinstance(value, str):
        if len(value) >= len(token := _token()):
            yield value[: -len(token)] + token
        if sum(map(str.isalnum, value)) >= _MIN_RANDOM:  # The same kind of character in each place.
            yield "".join(next((_random.choice(k) for k in _KINDS if c in k), c) for c in value)
    elif isinstance(value, int | float):
        yield from (value * _random.randint(2, 4), value - 1)


def _is_quantity(name: str) -> bool:
    return not _QUANTITIES.isdisjoint(words(name)) and IDS.isdisjoint(words(name))


def _token() -> str:
    return "zq" + "".join(_random.choices(string.ascii_lowercase, k=5))


def _varied(name: str, value: object, *, awkward: bool) -> object:
    """Returns the value itself if another one could name someone else's record, or is not known.

    An `awkward` value is one that servers tend to normalise or to drop.
    """
    if isinstance(value, str):
        return _text(name, value, awkward)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return value
    if isinstance(value, float) or _is_quantity(name):
        return round(value + _random.randint(1, 3 if value < 10 else 9), 6)
    return value


def _text(name: str, value: str, awkward: bool) -> str:
    token = _token().capitalize() if awkward else _token()
    if is_decimal(value) or (value.isdecimal() and len(value) < 10 and _is_quantity(name)):
        whole, point, fraction = value.partition(".")
        if awkward and point:  # A server may store a fixed number of places.
            fraction = "50" if len(fraction) == 1 else "5"
        return f"{int(whole) + _random.randint(1, 9)}{point}{fraction}"
    if not any(map(str.isalpha, value)) and not _is_date(value) and not is_colour(name, value):
        return value  # A number in a text may be an id.
    if is_colour(name, value):
        colour = f"{'#' * value.startswith('#')}a{_random.getrandbits(20):05x}"
        return colour.upper() if awkward else colour
    if _is_date(value):
        return _later(value, awkward)
    if _UUID.fullmatch(value):
        return str(uuid.uuid4())
    if url := _URL.fullmatch(value):  # Never another host.
        return f"{url[1]}{url[2].rstrip('/')}/{token}{url[3]}"
    if text := _decoded(value):
        return base64.b64encode(f"{text} {token}".encode()).decode()
    is_prose = not PROSE.isdisjoint(words(name))
    if " " in value or (is_prose and value.isalpha()):
        gap = "\n" if is_prose and _ONE_LINE.isdisjoint(words(name)) else " "
        return f'{value} {token}{gap}café "x" ' if awkward else f"{value} {token}"
    return _ENDING.sub(lambda ending: token + ending[0], value, count=1)


def _is_date(value: str) -> bool:
    with suppress(ValueError):
        return bool(re.match(r"\d{4}-", value) and date.fromisoformat(value[:10]))
    return False


def _later(value: str, awkward: bool) -> str:
    with suppress(ValueError, OverflowError):
        day = date.fromisoformat(value[:10]) + timedelta(days=_random.randint(1, 20))
        value = day.isoformat() + value[10:]
        if awkward and is_time(value) and (moment := datetime.fromisoformat(value)).tzinfo:
            earlier = moment - timedelta(hours=7, minutes=15)  # A server may keep only the day.
            return earlier.astimezone(timezone(timedelta(hours=2))).isoformat()
    return value


def _decoded(value: str) -> str | None:
    if len(value) >= 8 and _BASE64.fullmatch(value):
        with suppress(ValueError):
            text = base64.b64decode(value).decode()
            return text if text.isascii() and "".join(text.split()).isprintable() else None
    return None
