"""Says how two configurations differ. It names keys and never values, which may be secrets."""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel

from sayso.contracts.configuration import Configuration

MAX_CHANGES = 50
_MAX_DEPTH = 5  # As far as a key of a contract: agents.bank.tools.pay.approval.


def changes_between(old: Configuration, new: Configuration) -> list[str]:
    found = list(_changes((), old, new))
    if len(found) > MAX_CHANGES:
        found[MAX_CHANGES:] = [f"and {len(found) - MAX_CHANGES} more"]
    return found


def _changes(place: tuple[str, ...], old: Any, new: Any) -> Iterator[str]:
    if old == new:
        return
    has_keys = all(isinstance(each, BaseModel | Mapping) for each in (old, new))
    if has_keys and len(place) < _MAX_DEPTH:
        old, new = dict(old), dict(new)
        for key in old | new:
            yield from _changes((*place, key), old.get(key), new.get(key))
    else:
        verb = "added" if old is None else "removed" if new is None else "changed"
        yield f"{verb} {'.'.join(place)}"
