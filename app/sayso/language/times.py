"""Instants and durations as text. An instant is a `datetime` in UTC, a duration a `timedelta`."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo

from sayso.language.limits import EvaluationError

Time = datetime | timedelta
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)

_OFFSET = r"[+-]\d\d(?::?[0-5]\d)?"
_ISO_8601 = re.compile(
    r"(?P<local>\d{4}-\d\d-\d\d(?P<time>[T ]\d\d:\d\d(?::\d\d(?:[.,]\d{1,12})?)?)?)"
    rf"(?(time) ?(?P<zone>Z|UTC|GMT|{_OFFSET})?)",
    re.ASCII,
)
_ZONE_NAME = re.compile(r"[A-Z][\w+-]{0,30}(?:/[\w+-]{1,30}){0,2}", re.ASCII)
_DIRECTIVE = re.compile(r"%(.?)", re.DOTALL)
_DIRECTIVES = {
    "Y": "{0.year:04}", "m": "{0.month:02}", "d": "{0.day:02}", "H": "{0.hour:02}",
    "M": "{0.minute:02}", "S": "{0.second:02}", "f": "{0.microsecond:06}", "%": "%",
}  # fmt: skip


def parse_instant(text: str, zone: str | None = None) -> datetime:
    """`zone` is for a text that names none. Guessing one would be wrong by hours, in silence."""
    assumed = None if zone is None else _zone(zone)
    found = _ISO_8601.fullmatch(text.strip().upper())
    try:
        local = datetime.fromisoformat(found["local"] if found else "")
    except ValueError:
        hint = "It reads ISO 8601, such as 2030-01-31T09:00:00+02:00."
        raise EvaluationError("instant() was given text that is no time.", hint=hint) from None
    where = _zone(found["zone"]) if found and found["zone"] else assumed
    if where is None:
        message = 'instant() was given a time without a zone. Name one: instant(text, "UTC").'
        raise EvaluationError(message, hint='"+02:00" and "Europe/Paris" are zones too.')
    first, second = (local.replace(tzinfo=where, fold=fold) for fold in (0, 1))
    if first.utcoffset() != second.utcoffset():
        message = "The clocks of that zone skip or repeat this time."
        raise EvaluationError(message, hint="Give it an offset, such as +02:00.")
    return first.astimezone(UTC)


def _zone(name: str) -> tzinfo:
    try:
        if name in ("Z", "UTC", "GMT"):
            return UTC
        if re.fullmatch(_OFFSET, name, re.ASCII):
            return datetime.fromisoformat(f"2000-01-01T00:00{name}").tzinfo or UTC
        if _ZONE_NAME.fullmatch(name):
            return ZoneInfo(name)
    except (ValueError, KeyError, OSError):
        pass
    hint = 'Write "UTC", an offset such as "+02:00", or a name such as "Europe/Paris".'
    raise EvaluationError("There is no such time zone.", "bad_arguments", hint)


def time_text(time: Time) -> str:
    """ISO 8601: `2030-01-31T07:00:00Z` or `P1DT12H`. Equal times have equal texts."""
    if isinstance(time, datetime):
        whole = time.replace(tzinfo=None).isoformat(timespec="seconds")
        return f"{whole}{_fraction(time.microsecond)}Z"
    length = abs(time)
    hours, rest = divmod(length.seconds, 3600)
    minutes, seconds = divmod(rest, 60)
    parts = (f"{hours}H", f"{minutes}M", f"{seconds}{_fraction(length.microseconds)}S")
    clock = "".join(part for part in parts if part[:-1] != "0")
    days = f"{length.days}D" if length.days else ""
    text = f"P{days}T{clock}" if clock else f"P{days or 'T0S'}"
    return text if time == length else f"-{text}"


def _fraction(microseconds: int) -> str:
    return f".{microseconds:06}".rstrip("0") if microseconds else ""


def format_instant(time: datetime, pattern: str) -> str:
    """Like `strftime`, less the directives that depend on the platform or the locale."""
    if "%" not in pattern or not set(_DIRECTIVE.findall(pattern)) <= _DIRECTIVES.keys():
        hint = "Use %Y %m %d %H %M %S or %f, as in {now:%Y-%m-%d}."
        raise EvaluationError("This format does not apply to an instant.", "bad_arguments", hint)
    return _DIRECTIVE.sub(lambda found: _DIRECTIVES[found[1]].format(time), pattern)
