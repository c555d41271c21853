"""The built-in `match`. It uses RE2, whose running time is linear in the length of the text."""

from functools import lru_cache, partial
from typing import Any

import re2

from sayso.language.builtins.destroyed_cards import try_with_cards
from sayso.language.builtins.operators import type_error
from sayso.language.limits import NODE_COST, EvaluationError, Fuel, TooLarge, require_size
from sayso.language.values import Value

_MAX_PATTERN_LENGTH = 1_000
_MAX_MEMORY_BYTES = 2**20


def match(fuel: Fuel, pattern: Value, text: Value) -> Value:
    """The first match anywhere in the text, as [whole, group 1, ...], or None."""
    if not (isinstance(pattern.data, str) and isinstance(text.data, str)):
        raise type_error("match()", pattern, text)
    if pattern.destroyed or text.destroyed:
        return try_with_cards(fuel, partial(match, fuel), pattern, text)
    if len(pattern.data) > _MAX_PATTERN_LENGTH:
        raise TooLarge(f"A pattern may have at most {_MAX_PATTERN_LENGTH:,} characters.")
    try:
        program = _compile(pattern.data)
        # In the worst case, every instruction is active at every byte and tracks every group.
        steps = program.programsize * len(text.data.encode()) * (1 + program.groups // 8)
        fuel.spend(10 * NODE_COST + 4 * program.programsize + text.weight + steps // 16)
        found = program.search(text.data)
    except (re2.error, UnicodeError):
        hint = "Patterns are RE2's: no look-around, no back-references."
        raise EvaluationError("The pattern is not valid.", "bad_arguments", hint) from None
    if found is None:
        return Value(None, text.origin.unmarked())
    spans = [found.span(group) for group in range(program.groups + 1)]
    require_size(sum(end - start for start, end in spans))
    fuel.spend(NODE_COST * len(spans))
    return Value([Value(text.data[a:b] if a >= 0 else None, text.origin) for a, b in spans])


@lru_cache(maxsize=64)
def _compile(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    options.max_mem = _MAX_MEMORY_BYTES
    return re2.compile(pattern, options)
