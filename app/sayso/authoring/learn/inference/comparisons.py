"""Finds the field that shows one value, and the ways to compare the two."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

from sayso.authoring.conventions.vocabulary import word_set
from sayso.authoring.learn import data
from sayso.authoring.learn.data import Keys
from sayso.authoring.learn.examples.formats import is_colour, is_decimal
from sayso.planning.prompts.type_signatures import words

_DERIVED = word_set("excerpt html preview rendered short slug snippet teaser truncated")
_DISTINCT_LENGTH = 8
_DISTINCT_NUMBER = 1000


def is_distinct(value: Any) -> bool:
    """Whether the value is unlikely to turn up by chance, as `True` or the id 1 would."""
    if isinstance(value, str):
        return len(value) >= _DISTINCT_LENGTH or bool(data.tokens(value))
    return type(value) in (int, float) and abs(value) >= _DISTINCT_NUMBER


def fields_showing(
    name: str,
    value: Any,
    record: Any,
    within: Keys = (),
    *,
    is_key: bool = False,
    is_new: bool = False,
) -> list[Keys]:
    """The fields that hold the value in some form, best first. A common one needs a fitting name.

    `within` is the path of the list that the record is a member of. A value that `is_new` was
    chosen at random, so it will not match by chance twice.
    """
    scores = {}
    for keys, found in data.leaves(record):
        if _resembles(value, found) and not _is_derived(name, keys):
            score = max(data.likeness(name, keys), data.likeness(name, (*within[-1:], *keys)))
            score = score or int(is_key and len(keys) < 2 and all(map(data.is_key, keys)))
            if score or is_new or is_distinct(value) or not keys:
                scores[keys] = (not _same(value, found), -score, len(keys))
    return sorted(scores, key=scores.__getitem__)


def _is_derived(name: str, keys: Keys) -> bool:
    """A snippet or a slug equals a short and simple argument, but not every one."""
    return bool(_DERIVED.intersection(words(" ".join(keys[-1:]))).difference(words(name)))


def equalities(name: str, value: Any, found: Any, field: str, argument: str) -> Iterator[str]:
    """Conditions that hold if the field is the argument, up to the way a server normalises it.

    The strictest that fits this pair comes first. Times and colours are never compared as text.
    """
    if isinstance(value, str) and isinstance(found, str):
        if (data.is_time(value) or data.is_time(found)) and _same(value, found):
            yield f"{_instant(field, found)} == {_instant(argument, value)}"
        elif is_colour(name, value) and _same(value, found):
            yield f'{field}.lstrip("#").lower() == {argument}.lstrip("#").lower()'
        for method, normal in _NORMAL_FORMS.items():
            if found == normal(value):
                yield f"{field} == {argument}{method}"
        if found.lower() == value.lower():
            yield f"{field}.lower() == {argument}.lower()"
        if found.strip() == value.strip():
            yield f"{field}.strip() == {argument}.strip()"
        if (is_decimal(value) or is_decimal(found)) and _same(value, found):
            yield f"float({field}) == float({argument})"
    elif found == value and isinstance(found, bool) == isinstance(value, bool):
        yield f"{field} == {argument}"
    elif str(found) == str(value) and "." not in str(value):
        yield f"str({field}) == str({argument})"
    elif _same(value, found):
        yield f"float({field}) == float({argument})"


def partial_matches(value: Any, found: Any, field: str, argument: str) -> Iterator[str]:
    """Conditions that a different argument could meet too."""
    if isinstance(value, str) and isinstance(found, str):
        if data.is_time(value) or data.is_time(found):
            yield f"days(-1) <= {_instant(field, found)} - {_instant(argument, value)} <= days(1)"
            return
        if value in found:
            yield f"{argument} in {field}"
        if value.strip().lower() in found.lower():
            yield f"{argument}.strip().lower() in {field}.lower()"


_NORMAL_FORMS: dict[str, Any] = {
    "": str,
    ".strip()": str.strip,
    ".lower()": str.lower,
    ".upper()": str.upper,
    ".strip().lower()": lambda text: text.strip().lower(),
    ".strip().upper()": lambda text: text.strip().upper(),
    '.rstrip("/")': lambda text: text.rstrip("/"),
}


def _instant(source: str, example: str) -> str:
    has_zone = re.search(r"(Z|[+-]\d\d:?\d\d)$", example) and data.is_time(example)
    return f"instant({source})" if has_zone else f'instant({source}, "UTC")'


def _moment(text: str) -> datetime | None:
    with suppress(ValueError):
        if data.is_time(text) or len(text) == len("2030-01-31"):
            moment = datetime.fromisoformat(text)
            return moment if moment.tzinfo else datetime.fromisoformat(f"{moment.isoformat()}Z")
    return None


def _same(value: Any, found: Any) -> bool:
    if value is None or found is None or isinstance(value, bool) or isinstance(found, bool):
        return value is found
    is_amount = is_decimal(value) or is_decimal(found)
    if isinstance(value, str) and isinstance(found, str) and not is_amount:
        same_time = _moment(value) is not None and _moment(value) == _moment(found)
        return same_time or value.strip("#/ \n").lower() == found.strip("#/ \n").lower()
    with suppress(ValueError, TypeError, OverflowError):
        return float(value) == float(found)
    return False


def _resembles(value: Any, found: Any) -> bool:
    if data.is_time(value) and isinstance(found, str) and value[:10] == found[:10]:
        return True
    marks = data.tokens(value) if isinstance(found, str) else []
    return _same(value, found) or (bool(marks) and set(marks) <= set(data.tokens(found)))
