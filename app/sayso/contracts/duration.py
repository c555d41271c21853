"""A length of time as people write it, such as `2 hours` or `1d`."""

import re
from functools import lru_cache
from typing import Annotated

from pydantic import AfterValidator
from pydantic_core import PydanticCustomError

MAX_DAYS = 366
_UNITS = {
    name: size
    for names, size in {
        "s sec secs second seconds": 1,
        "min mins minute minutes": 60,  # A bare `m` could be a month.
        "h hr hrs hour hours": 3600,
        "d day days": 86_400,
        "w week weeks": 604_800,
    }.items()
    for name in names.split()
}


@lru_cache(maxsize=256)
def seconds_in(text: str) -> float:
    found = re.fullmatch(r"\s*([0-9]+(?:\.[0-9]+)?)\s*([a-z]+)\s*", text.lower())
    if not found or found[2] not in _UNITS:
        message = "write a number and seconds, minutes, hours, days or weeks, such as `2 hours`"
        raise PydanticCustomError("duration", "this is not a duration: {how}", {"how": message})
    seconds = float(found[1]) * _UNITS[found[2]]
    if not 0 < seconds <= MAX_DAYS * _UNITS["day"]:
        message = "this must be more than zero and at most {days} days"
        raise PydanticCustomError("duration", message, {"days": MAX_DAYS})
    return seconds


def _checked(text: str) -> str:
    seconds_in(text)
    return " ".join(text.split())


Duration = Annotated[str, AfterValidator(_checked)]
"""It stays text, so that people are shown what the operator wrote."""
