"""Finds things in JSON data, and writes the expressions that lead to them."""

import ast
import json
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from sayso.authoring.conventions.vocabulary import plain, stem, word_set
from sayso.contracts.tool import WRAPPERS
from sayso.language.syntax.parser import identifier
from sayso.planning.prompts.type_signatures import words

Keys = tuple[str, ...]
"""A path through objects. It says nothing of the lists on the way."""

MAX_DEPTH = 4
MAX_PARTS = 600
IDS = word_set("id ids uid uuid guid pk number index iid")
NAMES = word_set("name names login username slug key title path email code")
TOKEN = re.compile("zq[a-z]{5}", re.IGNORECASE)
"""What a variation adds to a text. It shows wherever the server keeps that text."""

_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d")
_VOLATILE = word_set(
    "at commit duration elapsed etag modified ms request rev revision sha time timestamp took "
    "trace updated uptime version"
)


def parts(data: Any) -> Iterator[tuple[Keys, Any]]:
    """The data and all that its objects hold, shallowest first. It does not enter lists."""
    queue: deque[tuple[Keys, Any]] = deque([((), data)])
    for _ in range(MAX_PARTS):
        if not queue:
            return
        yield (part := queue.popleft())
        if isinstance(part[1], dict) and len(part[0]) < MAX_DEPTH:
            queue += (((*part[0], key), item) for key, item in part[1].items())


def leaves(data: Any) -> Iterator[tuple[Keys, Any]]:
    return ((keys, part) for keys, part in parts(data) if not isinstance(part, dict | list))


def lists(data: Any) -> Iterator[tuple[Keys, list[Any]]]:
    return ((keys, part) for keys, part in parts(data) if isinstance(part, list))


def get(data: Any, keys: Keys) -> Any:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def tokens(data: Any) -> list[str]:
    return TOKEN.findall(json.dumps(data).lower())


def is_id(name: str) -> bool:
    """Whether a field of this name is a record's id, or a reference to another record."""
    return not IDS.isdisjoint(words(name)[-1:])


def is_key(name: str) -> bool:
    return is_id(name) or not NAMES.isdisjoint(words(name)[-1:])


def element_fields(element: Any) -> list[Keys]:
    return [keys for keys, _ in leaves(element) if keys]


def is_time(value: Any) -> bool:
    return isinstance(value, str) and bool(_TIME.match(value))


def is_volatile(key: str) -> bool:
    """Whether a field of this name moves with any write, as a version or a time of change does."""
    return not _VOLATILE.isdisjoint(words(key))


def stable(data: Any, keep: Iterable[str] = ()) -> Any:
    """The data without empty and volatile fields, except those named, for comparing states."""
    if isinstance(data, list):
        return sorted((stable(item, keep) for item in data), key=repr)
    if not isinstance(data, dict):
        return data
    return {
        key: stable(item, keep)
        for key, item in sorted(data.items())
        if item not in (None, []) and (key in keep or not is_volatile(key))
    }


def likeness(name: str, keys: Keys) -> int:
    """How well a field's path fits an argument's name, from 0 for not at all to 3."""
    keys = tuple(key for key in keys if key not in WRAPPERS) or keys[-1:]
    own = plain(name)
    if not keys:
        return 0
    if plain("".join(keys)) in (own, own.removeprefix("new")):
        return 3
    wanted, found = _terms(name), _terms(" ".join(keys))
    if wanted and wanted == found:  # `owner_id` and `owner.id`, or `owner` and `owner.login`.
        return 2
    last, field = words(name)[-1:], words(keys[-1])[-1:]
    if wanted and found:  # `cents` and `limit_cents`.
        return int(len(keys) == 1 and wanted < found and last == field)
    same_kind = last == field or {*last, *field} <= IDS
    is_name = not wanted and field and field[0] in NAMES and {*last} <= NAMES
    return int(len(keys) == 1 and bool(is_name or same_kind))


def _terms(name: str) -> set[str]:
    return {stem(word) for word in words(name) if word not in IDS | NAMES | {"new", "is"}}


def quoted(value: Any) -> str:
    """A scalar as a literal. `$` is escaped, or loading the file would expand a `${NAME}`."""
    if not isinstance(value, str):
        return repr(value)
    safe = (c if c.isprintable() and c not in '"\\$' else f"\\U{ord(c):08x}" for c in value)
    return f'"{"".join(safe)}"'


def quoted_all(values: Iterable[Any]) -> str:
    return f"[{', '.join(map(quoted, values))}]"


def field(source: str, keys: Keys, examples: Sequence[Any] = ()) -> str:
    """The expression for a field. It gives None, not an error, wherever an example lacks it."""
    for key in keys:
        if any(each is None for each in examples):
            source = f"({source} or {{}})"
        if any(not isinstance(each, dict) or key not in each for each in examples):
            source += f".get({quoted(key)})"
        elif identifier(key) == key:
            source += f".{key}"
        else:
            source += f"[{quoted(key)}]"
        examples = [get(each, (key,)) for each in examples]
    return source


def items(source: str, keys: Keys, examples: Sequence[Any]) -> str:
    """The expression for a list, which some servers leave out or give as null when it is empty."""
    found = field(source, keys, examples)
    return f"({found} or [])" if any(get(each, keys) is None for each in examples) else found


def embedded(data: Any) -> tuple[Keys, str, Any] | None:
    """If a result only wraps data in a text: where, the built-in that reads it, and the data."""
    keys = tuple(data) if isinstance(data, dict) and len(data) == 1 else ()
    if isinstance(text := get(data, keys), str) and text.lstrip().startswith(("{", "[")):
        for name, parse in (("json", json.loads), ("literal", ast.literal_eval)):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return keys, name, json.loads(json.dumps(parse(text)))
    return None


def result_fields(result: Any, *, own_only: bool = False) -> Iterator[tuple[Keys, str, Any]]:
    """The scalars in a write's result that may name a record: path, expression and value."""
    source = "result"
    if inner := embedded(result):
        source, result = f"{inner[1]}({field(source, inner[0])})", inner[2]
    if isinstance(result, list) and len(result) == 1:
        source, result = f"{source}[0]", result[0]
    for keys, value in leaves(result):
        if own_only and not WRAPPERS.issuperset(keys[:-1]):
            continue
        if len(keys) > 2 or not isinstance(value, str | int) or isinstance(value, bool):
            continue
        if not WRAPPERS.issuperset(keys):
            yield keys, field(source, keys), value
        elif isinstance(value, int) or (value and " " not in value):
            yield ("id",), field(source, keys), value
        elif found := re.search(_ID_IN_TEXT, value):  # As in "Created note 12."
            yield ("id",), f"match(r'{_ID_IN_TEXT}', {field(source, keys)})[0]", found[0]


_ID_IN_TEXT = r"\b[\w-]*\d[\w-]*"
