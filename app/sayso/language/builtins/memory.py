"""What `remember` does to the given name `memory`, for the checker and the evaluator alike."""

from collections.abc import Mapping

from sayso.language.builtins.operators import mapping, pairs_of
from sayso.language.limits import Fuel
from sayso.language.values import UNKNOWN, Value, record, waiting_for

EMPTY = record({})


def remembering(fuel: Fuel, memory: Value, changes: Mapping[str, Value]) -> Value:
    """An unknown value may turn out to be None, which forgets, so it hides the names too."""
    if any(value.data is UNKNOWN for value in (memory, *changes.values())):
        return waiting_for(memory, *changes.values())
    kept = dict(pairs_of(fuel, memory))
    for name, value in changes.items():
        if value.data is None:
            kept.pop(Value(name), None)
        else:
            kept[Value(name)] = value
    return mapping(fuel, list(kept.items()))
