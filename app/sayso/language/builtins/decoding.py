"""The built-ins `json` and `literal`, which read data out of a text. Neither evaluates anything."""

import ast
import json
import re
import warnings
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from sayso.language.builtins.destroyed_cards import cannot_compute
from sayso.language.builtins.operators import collection, mapping, type_error
from sayso.language.limits import MAX_DEPTH, NODE_COST, TOO_DEEP, EvaluationError, Fuel, TooLarge
from sayso.language.values import Origin, Value

_TOKEN = re.compile(
    r"""\s*+(?:(?P<text>[bu]?(?:'(?:[^'\\\n]++|\\.)*+'|"(?:[^"\\\n]++|\\.)*+"))"""
    r"|(?P<number>[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?)"
    r"|(?P<word>True|False|None|nan|-?inf|set\(\))|(?P<sign>[][(){},:]|\Z))",
    re.ASCII,
)
_WORDS = {"True": True, "False": False}
_CLOSING = {"[": "]", "(": ")", "{": "}"}


def from_json(fuel: Fuel, text: Value) -> Value:
    def read(source: str) -> Value:
        data = json.loads(source, parse_float=Decimal, parse_constant=lambda _: None)
        return _value_of(fuel, data, text.origin, 0)

    return _decode(fuel, "json", "JSON", text, read)


def from_literal(fuel: Fuel, text: Value) -> Value:
    def read(source: str) -> Value:
        return _LiteralReader(fuel, source, text.origin).read()

    return _decode(fuel, "literal", "a Python literal", text, read)


def _decode(fuel: Fuel, name: str, form: str, text: Value, read: Callable[[str], Value]) -> Value:
    if not isinstance(text.data, str):
        raise type_error(f"{name}()", text)
    fuel.spend(NODE_COST + text.size // 8)
    try:
        return read(text.data.removeprefix("\ufeff"))
    except RecursionError:
        raise TooLarge(TOO_DEEP) from None
    except (ValueError, SyntaxError, ArithmeticError):
        if text.destroyed:
            raise cannot_compute() from None
        hint = "Cut it out of the surrounding text first, with match() or partition()."
        raise EvaluationError(f"{name}() was given text that is not {form}.", hint=hint) from None


def _value_of(fuel: Fuel, data: Any, origin: Origin, depth: int) -> Value:
    fuel.spend(NODE_COST)
    if depth > MAX_DEPTH:
        raise TooLarge(TOO_DEEP)
    if isinstance(data, list):
        data = [_value_of(fuel, item, origin, depth + 1) for item in data]
    elif isinstance(data, dict):
        data = {
            _value_of(fuel, key, origin, depth): _value_of(fuel, item, origin, depth + 1)
            for key, item in data.items()
        }
    elif isinstance(data, str):
        data = data.encode(errors="replace").decode()  # An escape can spell half a character.
    return Value(data, origin)


class _LiteralReader:
    """Reads what `repr` writes. Python's own parser would build its whole tree before any limit."""

    def __init__(self, fuel: Fuel, source: str, origin: Origin) -> None:
        self._fuel, self._source, self._origin = fuel, source, origin
        self._kind, self._token, self._end = "", "", 0

    def read(self) -> Value:
        self._advance()
        value = self._value(0)
        if self._token:
            raise ValueError
        return value

    def _advance(self) -> None:
        self._fuel.spend(NODE_COST)
        if not (found := _TOKEN.match(self._source, self._end)):
            raise ValueError
        self._kind, self._end = str(found.lastgroup), found.end()
        self._token = found[self._kind]

    def _skip(self, sign: str) -> bool:
        if found := self._token == sign:
            self._advance()
        return found

    def _value(self, depth: int) -> Value:
        kind, token = self._kind, self._token
        self._advance()
        if token in _CLOSING:
            return Value(self._container(token, depth + 1).data, self._origin)
        if token == "set()":
            return Value(collection(self._fuel, "set", []).data, self._origin)
        return _value_of(self._fuel, self._scalar(kind, token), self._origin, depth)

    def _scalar(self, kind: str, token: str) -> object:
        if kind == "word":
            return _WORDS.get(token)
        if kind == "number":
            return int(token) if token.lstrip("+-").isdigit() else Decimal(token)
        if kind != "text":
            raise ValueError
        if token[0] in "'\"" and "\\" not in token:
            return token[1:-1]
        self._fuel.spend(10 * NODE_COST)
        with warnings.catch_warnings(action="ignore"):
            text = ast.literal_eval(token)  # The token is one quoted string, and nothing else.
        return text.hex() if isinstance(text, bytes) else text

    def _container(self, opening: str, depth: int) -> Value:
        if depth > MAX_DEPTH:
            raise TooLarge(TOO_DEEP)
        items: list[Value] = []
        values: list[Value] = []
        has_comma = True
        while not self._skip(_CLOSING[opening]):
            if not has_comma:
                raise ValueError
            items.append(self._value(depth))
            if opening == "{" and self._skip(":"):
                values.append(self._value(depth))
            has_comma = self._skip(",")
        if opening == "{" and (values or not items):
            return mapping(self._fuel, list(zip(items, values, strict=True)))
        if opening == "(" and len(items) == 1 and not has_comma:
            return items[0]
        return collection(self._fuel, {"[": "list", "(": "tuple", "{": "set"}[opening], items)
