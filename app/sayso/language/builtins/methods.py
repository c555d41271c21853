"""The methods that a plan may call. None of them changes its receiver."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sayso.language.builtins.destroyed_cards import try_with_cards
from sayso.language.builtins.operators import collection, items_of, look_up, search_cost, type_error
from sayso.language.limits import NODE_COST, EvaluationError, Fuel
from sayso.language.values import UNKNOWN, Value, built_from, kind_of, origin_of, waiting_for

Result = Literal["str", "int", "bool", "strs", "parts", "item", "keys", "values", "pairs", "same"]
"""Selects the rule for the result's type in `check.typing_rules.method_result`."""


@dataclass(frozen=True)
class Method:
    receivers: frozenset[str]
    returns: Result
    least: int = 0
    most: int = 0
    keywords: frozenset[str] = frozenset()


def _each(
    names: str, receivers: str, returns: Result, least: int = 0, most: int = 0, keywords: str = ""
) -> dict[str, Method]:
    method = Method(frozenset(receivers.split()), returns, least, most, frozenset(keywords.split()))
    return dict.fromkeys(names.split(), method)


METHODS: Mapping[str, Method] = {
    **_each("lower upper casefold title capitalize swapcase", "str", "str"),
    **_each("strip lstrip rstrip", "str", "str", 0, 1),
    **_each("removeprefix removesuffix zfill join", "str", "str", 1, 1),
    **_each("ljust rjust center", "str", "str", 1, 2),
    **_each("replace", "str", "str", 2, 3),
    **_each("split rsplit", "str", "strs", 0, 2, "sep maxsplit"),
    **_each("splitlines", "str", "strs", 0, 1, "keepends"),
    **_each("partition rpartition", "str", "parts", 1, 1),
    **_each("startswith endswith", "str", "bool", 1, 3),
    **_each("isdigit isdecimal isnumeric isalpha isalnum isspace islower isupper", "str", "bool"),
    **_each("find rfind", "str", "int", 1, 3),
    **_each("count index", "str list tuple", "int", 1, 3),
    **_each("copy", "list dict set", "same"),
    **_each("get", "dict", "item", 1, 2),
    **_each("keys", "dict", "keys"),
    **_each("values", "dict", "values"),
    **_each("items", "dict", "pairs"),
}

ALTERNATIVES: Mapping[str, str] = {
    "append": "xs.append(x) is a statement of its own, with one argument.",
    "extend": "xs.extend(ys) is a statement of its own, with one argument.",
    "format": "Use an f-string.",
    "sort": "Write xs = sorted(xs).",
    "reverse": "Write xs = xs[::-1].",
    "pop": "Read the item by its index or key, and keep the rest with a slice or comprehension.",
    "remove": "Write xs = [x for x in xs if x != unwanted].",
    "insert": "Write xs = xs[:i] + [x] + xs[i:].",
    "add": "Write seen = {*seen, x}.",
    "union": "Write {*a, *b}.",
    "intersection": "Write {x for x in a if x in b}.",
    "difference": "Write set(a) - set(b).",
    "issubset": "Write set(a) <= set(b).",
    "update": "Write d = {**d, **other}.",
    "setdefault": "Write d[k] = d.get(k, default).",
}

_QUADRATIC = frozenset({"strip", "lstrip", "rstrip", "rsplit", "rfind", "rpartition"})
_CUTTING = frozenset({"split", "rsplit", "partition", "rpartition", "replace"})
_PADDING = frozenset({"zfill", "ljust", "rjust", "center"})


def call_method(
    fuel: Fuel, source: Value, name: str, args: Sequence[Value], keywords: Mapping[str, Value]
) -> Value:
    """Call a method. `method_of` has already validated its name and its number of arguments."""
    data = source.data
    if data is UNKNOWN:
        return waiting_for(source, *args, *keywords.values())
    if kind_of(source) not in METHODS[name].receivers:
        raise type_error(f".{name}()", source)
    if name == "copy":
        return source
    if isinstance(data, dict):
        return _dict_method(fuel, source, name, args)
    given = [source, *args, *keywords.values()]
    if not all(value.known for value in given):
        return built_from(*given)
    if name not in (*_PADDING, "join") and any(value.destroyed for value in given):

        def again(source: Value, *rest: Value) -> Value:
            named = dict(zip(keywords, rest[len(args) :], strict=True))
            return call_method(fuel, source, name, rest[: len(args)], named)

        return try_with_cards(fuel, again, *given, as_one_word=name in _CUTTING)
    fuel.spend(NODE_COST + sum(value.weight for value in given))
    try:  # `name` is a key of METHODS, so a plan cannot reach any other attribute.
        if isinstance(data, str):
            result = _text_method(fuel, data, name, args, keywords)
        else:
            result = getattr(data, name)(args[0], *(bound.data for bound in args[1:]))
    except (TypeError, OverflowError):
        raise type_error(f".{name}()", *given) from None
    except ValueError:
        message = f".{name}() was given something that is empty or not there."
        raise EvaluationError(message, hint="Test with `in` first.") from None
    origin = origin_of(given)
    if isinstance(result, (list, tuple)):
        return Value(type(result)(Value(piece, origin) for piece in result), origin)
    return Value(result, origin)


def _dict_method(fuel: Fuel, source: Value, name: str, args: Sequence[Value]) -> Value:
    data = source.data
    assert isinstance(data, dict)
    if name == "get":
        key, default = [*args, Value(None)][:2]
        if not key.known:
            return waiting_for(key, default)
        return look_up(fuel, source, key) or default
    if name == "items":
        fuel.spend(2 * NODE_COST * len(data))
        return Value([Value(pair) for pair in data.items()])
    return collection(fuel, "list", list(data if name == "keys" else data.values()))


def _text_method(
    fuel: Fuel, text: str, name: str, args: Sequence[Value], keywords: Mapping[str, Value]
) -> Any:
    if name == "join":
        items = items_of(fuel, args[0])
        fuel.write(args[0].size + len(text) * len(items))
        return text.join([item.data for item in items])  # type: ignore[misc]
    plain = [_plain(arg) for arg in args]
    options = {option: value.data for option, value in keywords.items()}
    first: Any = plain[0] if plain else options.get("sep")
    if isinstance(first, str):
        quadratic = name in _QUADRATIC
        fuel.spend(len(text) * len(first) // 128 if quadratic else search_cost(text, first))
    if name in _PADDING:
        fuel.write(max(first, 0))
    elif name == "replace":
        found = text.count(first)
        found = min(found, plain[2]) if len(plain) > 2 and plain[2] >= 0 else found
        fuel.write(len(text) + found * (len(plain[1]) - len(first)))
        fuel.spend(found // 8)
    result = getattr(text, name)(*plain, **options)
    if isinstance(result, list):  # The pieces are no longer than the text, so only wrapping costs.
        fuel.spend(NODE_COST * len(result))
    return result


def _plain(value: Value) -> Any:
    return tuple(part.data for part in value.data) if isinstance(value.data, tuple) else value.data
