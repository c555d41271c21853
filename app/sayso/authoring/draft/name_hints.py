"""What names suggest: which arguments are ids, which read shows a write, which write undoes it."""

from collections.abc import Iterable, Iterator
from typing import Any

from sayso.authoring.draft.effects import READING, WRITING
from sayso.contracts.tool import Tool
from sayso.planning.prompts.type_signatures import words

_IDS = frozenset({"id", "ids", "uuid", "uuids", "guid", "sku", "skus"})
_MADE_UP = frozenset({"new", "request", "idempotency", "correlation", "trace"})
_CREATING = frozenset({"create", "new", "register", "start"})
_PERSONAL = frozenset({"address", "email", "emails", "phone", "recipient", "recipients"})
_OPPOSITES = (
    ("create add insert", "delete remove"),
    ("enable", "disable"),
    ("start", "stop"),
    ("open", "close"),
    ("lock", "unlock"),
    ("archive", "unarchive restore"),
    ("subscribe", "unsubscribe"),
    ("book place schedule", "cancel"),
)


def id_arguments(tool: Tool) -> Iterator[str]:
    """Those that name a thing that exists. A caller may choose the id of what it creates."""
    name = words(tool.remote_name)
    for parameter, schema in _parameters(tool):
        *thing, last = words(parameter) or [""]
        closed = "enum" in schema or "const" in schema or schema.get("type") == "boolean"
        created = _CREATING.intersection(name) and thing[-1:] in ([], name[-1:])
        if last in _IDS and not (closed or created or _MADE_UP.intersection(thing)):
            yield parameter


def personal_arguments(tool: Tool) -> list[str]:
    return [name for name, _ in _parameters(tool) if _PERSONAL.intersection(words(name)[-1:])]


def read_back(write: Tool, tools: Iterable[Tool]) -> str | None:
    """A call of the read that is most about the same thing, and needs only what the write has."""
    reads = [t for t in tools if not t.is_write and t.signature.required <= write.parameters.keys()]

    def likeness(read: Tool) -> tuple[int, int]:
        return len(_things(read) & _things(write)), len(read.signature.required)

    best = max(reads, key=likeness, default=None)
    return _call(best, write) if best and (any(likeness(best)) or len(reads) == 1) else None


def opposite(write: Tool, tools: Iterable[Tool]) -> str | None:
    """A call of the write that takes away what this one makes."""
    own = set(words(write.remote_name))
    verbs = {v for does, undoes in _OPPOSITES if own & set(does.split()) for v in undoes.split()}
    for tool in tools:
        alike = _things(tool) - verbs == _things(write)
        if tool.is_write and alike and verbs.intersection(words(tool.remote_name)):
            return _call(tool, write)
    return None


def _parameters(tool: Tool) -> Iterator[tuple[str, dict[str, Any]]]:
    properties = tool.input.source.get("properties")
    for name, remote in tool.parameters.items():
        schema = properties.get(remote) if isinstance(properties, dict) else None
        yield name, schema if isinstance(schema, dict) else {}


def _things(tool: Tool) -> set[str]:
    nouns = set(words(tool.remote_name)) - READING - WRITING
    return {noun.replace("ies", "y").removesuffix("s") for noun in nouns}


def _call(tool: Tool, write: Tool) -> str:
    """`...` stands where the write has nothing to offer. It does not load, so it is not missed."""
    keywords = (
        f"{name}=args.{name}" if name in write.parameters else f"{name}=..."
        for name in tool.parameters
        if name in tool.signature.required
    )
    return f"{tool.name}({', '.join(keywords)})"
