"""The one table of built-ins, for the checker and the evaluator alike."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from sayso.language.builtins import functions as f
from sayso.language.builtins.formatting import as_text
from sayso.language.builtins.methods import INSTEAD, METHODS, Method
from sayso.language.builtins.operators import built_from
from sayso.language.builtins.regex import match
from sayso.language.check.types import ITERABLES, NUMBERS
from sayso.language.diagnostics import suggest
from sayso.language.limits import MAX_PARTS, EvaluationError, Fuel
from sayso.language.syntax import tree
from sayso.language.values import Value, truthy

Gives = Literal[
    "length", "truth", "verdict", "number", "int", "float", "str", "item", "total", "list", "set",
    "tuple", "dict", "ints", "numbered", "zipped", "groups", "optional", "nothing",
]  # fmt: skip


@dataclass(frozen=True)
class Builtin:
    usage: str
    gives: Gives
    least: int
    most: int
    run: Callable[..., Value] | None = None
    """None for one that steers the plan, which the evaluator does itself."""
    keywords: Collection[str] | None = ()
    """None if it takes any."""
    takes: frozenset[str] | None = None
    """The kinds that a lone or first argument may have."""
    enough: Callable[[Value], bool] | None = None
    """The item after which it reads no further from a generator."""


def _str(fuel: Fuel, *values: Value) -> Value:
    value = values[0] if values else Value("")
    return as_text(fuel, value) if value.known else built_from(value)


_MANY = MAX_PARTS
_NUMERALS = NUMBERS | {"str"}
_CHOICE = ("key", "default")

# fmt: off
BUILTINS: Mapping[str, Builtin] = {
    "len": Builtin("len(items)", "length", 1, 1, f.length, takes=ITERABLES),
    "min": Builtin("min(items, key=, default=)", "item", 1, _MANY, f.extreme(min), _CHOICE),
    "max": Builtin("max(items, key=, default=)", "item", 1, _MANY, f.extreme(max), _CHOICE),
    "sum": Builtin("sum(numbers, start)", "total", 1, 2, f.total, ("start",), ITERABLES),
    "sorted": Builtin("sorted(items, key=, reverse=)", "list", 1, 1, f.sort, ("key", "reverse"),
                      ITERABLES),
    "reversed": Builtin("reversed(items)", "list", 1, 1, f.reverse, takes=ITERABLES),
    "any": Builtin("any(items)", "verdict", 1, 1, f.quantifier(True), (), ITERABLES, truthy),
    "all": Builtin("all(items)", "verdict", 1, 1, f.quantifier(False), (), ITERABLES,
                   lambda item: not truthy(item)),
    "next": Builtin("next((x for x in items if ...), default)", "item", 1, 2, f.first, (),
                    ITERABLES, lambda item: True),
    "abs": Builtin("abs(number)", "number", 1, 1, f.absolute, takes=NUMBERS),
    "round": Builtin("round(number, ndigits)", "number", 1, 2, f.round_, ("ndigits",), NUMBERS),
    "int": Builtin("int(value)", "int", 0, 1, f.to_int, takes=_NUMERALS),
    "float": Builtin("float(value)", "float", 0, 1, f.to_float, takes=_NUMERALS),
    "str": Builtin("str(value)", "str", 0, 1, _str),
    "bool": Builtin("bool(value)", "truth", 0, 1, f.to_bool),
    "list": Builtin("list(items)", "list", 0, 1, f.to_row("list"), takes=ITERABLES),
    "tuple": Builtin("tuple(items)", "tuple", 0, 1, f.to_row("tuple"), takes=ITERABLES),
    "set": Builtin("set(items)", "set", 0, 1, f.to_row("set"), takes=ITERABLES),
    "dict": Builtin("dict(pairs, name=value)", "dict", 0, 1, f.to_dict, None, ITERABLES),
    "range": Builtin("range(start, stop, step)", "ints", 1, 3, f.count, takes=NUMBERS),
    "enumerate": Builtin("enumerate(items, start)", "numbered", 1, 2, f.numbered, ("start",),
                         ITERABLES),
    "zip": Builtin("zip(items, others)", "zipped", 0, _MANY, f.zipped, ("strict",), ITERABLES),
    "match": Builtin("match(pattern, text)", "groups", 2, 2, match, takes=frozenset({"str"})),
    "attempt": Builtin("attempt(agent.read(...))", "optional", 1, 1),
    "check": Builtin('check(condition, "what is assumed")', "nothing", 1, 2, None, ("message",)),
    "answer": Builtin("answer(text, show=items)", "nothing", 1, 2, None, ("show",)),
    "ask": Builtin("ask(question)", "nothing", 1, 1),
    "refuse": Builtin("refuse(reason)", "nothing", 1, 1),
    "explain": Builtin('explain(data, "instruction")', "nothing", 2, 2, None, ("instruction",)),
    "replan": Builtin('replan("why")', "nothing", 1, 1),
    "remember": Builtin("remember(name=value)", "nothing", 0, 0, None, None),
}
# fmt: on

_INSTEAD = {
    "print": "Use answer(text).",
    "filter": "Use a comprehension: [x for x in items if ...].",
    "map": "Use a comprehension: [... for x in items].",
    "iter": "Use items[0], or next((x for x in items), None).",
    "format": "Use an f-string.",
    "repr": 'Use f"{value!r}".',
    "getattr": "Use value.get(name, default).",
    "hasattr": "Use name in value.",
}


def builtin_of(call: tree.Apply, as_statement: bool = False) -> Builtin:
    """The built-in that is called, provided that it is called as it may be."""
    builtin = BUILTINS.get(call.name)
    if builtin is None:
        hint = _INSTEAD.get(call.name) or suggest(call.name, [*BUILTINS, tree.UNDO, *tree.READERS])
        hint = hint or f"Call a tool as agent.tool(...), or one of: {', '.join(BUILTINS)}."
        raise EvaluationError(f"There is no built-in {call.name}.", "unknown_name", hint)
    if builtin.gives == "nothing" and not as_statement:
        message = f"{call.name}() has no value."
        raise EvaluationError(message, "bad_arguments", "Put it on a line of its own.")
    names = [keyword.name for keyword in call.keywords] + (["key"] if call.key else [])
    spread = any(isinstance(arg, tree.Spread) for arg in call.args)
    miscounted = not spread and not _fits(builtin, len(call.args), names)
    if miscounted or (spread and not builtin.run) or not _knows(builtin.keywords, names):
        raise misused(call.name)
    return builtin


def require_count(name: str, args: Sequence[Value], names: Collection[str]) -> None:
    """Count the arguments again, now that any `*` among them is spread."""
    if not _fits(BUILTINS[name], len(args), names):
        raise misused(name)


def _fits(builtin: Builtin, count: int, names: Collection[str | None]) -> bool:
    # The one keyword of a built-in that takes up to two arguments names the second.
    named = len(names) if builtin.most == 2 and count else 0
    return builtin.least <= count + named <= builtin.most


def _knows(known: Collection[str] | None, names: Collection[str | None]) -> bool:
    return known is None or all(name in known for name in names)


def misused(name: str) -> EvaluationError:
    message = f"{name}() does not take these arguments."
    return EvaluationError(message, "bad_arguments", f"Write {BUILTINS[name].usage}.")


def method_of(call: tree.MethodCall) -> Method:
    """The method that is called, provided that it is called as it may be."""
    method = METHODS.get(call.name)
    if method is None:
        hint = INSTEAD.get(call.name) or suggest(call.name, METHODS)
        hint = hint or "A field is read without brackets, and a tool is called on its agent."
        raise EvaluationError(f"There is no method {call.name}.", "unknown_name", hint)
    spread = any(isinstance(arg, tree.Spread) for arg in call.args)
    names = [keyword.name for keyword in call.keywords]
    if spread or not (
        method.least <= len(call.args) <= method.most and _knows(method.keywords, names)
    ):
        count = f"{method.least} to {method.most}" if method.most > method.least else method.most
        message = f".{call.name}() does not take these arguments."
        raise EvaluationError(message, "bad_arguments", f"Pass {count}, by position.")
    return method
