"""Writes a value as text, in each of OpenAPI's parameter styles."""

import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from sayso.agents.openapi.errors import BadArgument
from sayso.contracts.route import Encoding, Parameter

_SEPARATORS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def escape(text: str) -> str:
    return quote(text, safe="")


def pairs(name: str, value: Any, encoding: Encoding) -> list[tuple[str, str]]:
    """The names and texts for a query, a cookie or a form. They are not escaped."""
    if value is None:
        return []
    if encoding.style == "json":
        return [(name, json.dumps(value, ensure_ascii=False, separators=(",", ":")))]
    if encoding.style == "deepObject":
        return list(_nested(name, value))
    if encoding.explode and isinstance(value, dict):
        return [pair for key, item in value.items() for pair in _repeated(key, item)]
    if encoding.explode or not isinstance(value, dict | list):
        return _repeated(name, value)
    return [(name, _joined(value, _SEPARATORS.get(encoding.style, ",")))] if value else []


def in_header(value: Any, parameter: Parameter) -> str:
    if parameter.style == "json":
        return json.dumps(value, separators=(",", ":"))
    return _joined(value, _SEPARATORS.get(parameter.style, ","), keyed=parameter.explode)


def in_path(value: Any, parameter: Parameter) -> str:
    """Escaped, apart from the style's own punctuation."""
    if parameter.style == "json":
        return escape(json.dumps(value, ensure_ascii=False, separators=(",", ":")))
    name, explode = escape(parameter.name), parameter.explode
    prefix, separator = "", _SEPARATORS.get(parameter.style, ",")
    if parameter.style == "label":
        prefix, separator = ".", "." if explode else ","
    elif parameter.style == "matrix" and explode and isinstance(value, dict):
        prefix = separator = ";"
    elif parameter.style == "matrix":
        prefix, separator = f";{name}=", f";{name}=" if explode else ","
    parts = ("=".join(map(escape, each)) for each in _parts(value, separator, keyed=explode))
    return prefix + quote(separator, safe=",.;=%").join(parts)


def _repeated(name: str, value: Any) -> list[tuple[str, str]]:
    items = value if isinstance(value, list) else [value]
    return [(name, as_text(item)) for item in items if item is not None]


def _nested(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if "[" in str(key) or "]" in str(key):
                raise BadArgument("has a key with a bracket, which would name another field")
            yield from _nested(f"{name}[{key}]", item)
    elif value is not None:
        yield name, as_text(value)


def _joined(value: Any, separator: str, *, keyed: bool = False) -> str:
    return separator.join("=".join(each) for each in _parts(value, separator, keyed=keyed))


def _parts(value: Any, separator: str, *, keyed: bool) -> list[tuple[str, ...]]:
    """What goes between the separators. With `keyed`, a key and its value go together."""
    if not isinstance(value, dict | list):
        return [(as_text(value),)]
    parts: list[tuple[str, ...]]
    if isinstance(value, dict):
        parts = [(key, as_text(item)) for key, item in value.items() if item is not None]
        parts = parts if keyed else [(text,) for part in parts for text in part]
    else:
        parts = [(as_text(item),) for item in value if item is not None]
    # Servers undo the escapes before they split, so no escape would keep the item whole.
    if any(separator in text for part in parts for text in part):
        raise BadArgument(f"has an item with {separator!r} in it, which would be read as two")
    return parts
