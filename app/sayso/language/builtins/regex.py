"""`match`, on an engine whose time is linear in the text."""

from functools import lru_cache, partial
from typing import Any

import re2

from sayso.language.builtins.destroyed_cards import whatever_the_card
from sayso.language.builtins.operators import misuse
from sayso.language.limits import NODE_COST, EvaluationError, Fuel, TooLarge, require_room
from sayso.language.values import Value

_LONGEST_PATTERN = 1_000
_MEMORY = 2**20


def match(fuel: Fuel, pattern: Value, text: Value) -> Value:
    """The first match anywhere in the text, as [whole, group 1, ...], or None."""
    if not (isinstance(pattern.data, str) and isinstance(text.data, str)):
        raise misuse("match()", pattern, text)
    if pattern.destroyed or text.destroyed:
        return whatever_the_card(fuel, partial(match, fuel), pattern, text)
    if len(pattern.data) > _LONGEST_PATTERN:
        raise TooLarge(f"A pattern may have at most {_LONGEST_PATTERN:,} characters.")
    try:
        program = _compile(pattern.data)
        # At worst, every instruction is live at every byte, and carries every group.
        steps = program.programsize * len(text.data.encode()) * (1 + program.groups // 8)
        fuel.spend(10 * NODE_COST + 4 * program.programsize + text.weight + steps // 16)
        found = program.search(text.data)
    except (re2.error, UnicodeError):
        hint = "Patterns are RE2's: no look-around, no back-references."
        raise EvaluationError("The pattern is not valid.", "bad_arguments", hint) from None
    if found is None:
        return Value(None, text.origin.unmarked())
    spans = [found.span(group) for group in range(program.groups + 1)]
    require_room(sum(end - start for start, end in spans))
    fuel.spend(NODE_COST * len(spans))
    return Value([Value(text.data[a:b] if a >= 0 else None, text.origin) for a, b in spans])


@lru_cache(maxsize=64)
def _compile(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    options.max_mem = _MEMORY
    return re2.compile(pattern, options)
