"""The arguments that a contract does not check, and which of them may divert the write."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sayso.authoring.conventions.operation import ToolProfile
from sayso.authoring.conventions.vocabulary import PROSE, word_set
from sayso.authoring.learn import data
from sayso.authoring.learn.data import Keys
from sayso.authoring.learn.inference.clauses import HIDDEN, EnsureClause
from sayso.authoring.learn.inference.views import View, ViewedSample
from sayso.authoring.learn.probes import PAGING, is_place
from sayso.authoring.learn.samples import Sample
from sayso.contracts.tool import Tool
from sayso.planning.prompts.type_signatures import words

_PROTOCOL_HEADERS = word_set("accept agent correlation idempotency if trace traceparent")
_SHAPING = PAGING | word_set("before expand fields format include pretty since sort to")
_INERT = PROSE | word_set("password secret")
"""Whatever their values, the effect stays in its place."""


def unchecked_arguments(
    write: ToolProfile, view: View, clauses: Sequence[EnsureClause], cases: Sequence[ViewedSample]
) -> tuple[str, ...]:
    """All that a call could give, and that neither leads to the record nor is compared with it."""
    tool, args = write.tool, [case.sample.args for case in cases]
    keys = {k for k in view.arguments if not any(isinstance(data.get(a, k), list) for a in args)}
    covered = keys.union(*(clause.covers for clause in clauses))

    def within(keys: Keys, path: tuple[str | int, ...], values: list[Any]) -> Iterator[Keys]:
        if keys in covered:
            yield from sorted(k[:-1] for k in covered if k[-1] == HIDDEN and k[:-2] == keys)
        elif not any(each[: len(keys)] == keys for each in covered):
            yield keys
        else:
            if any(isinstance(value, list) for value in values):
                path, values = (*path, 0), [e for v in values if isinstance(v, list) for e in v]
            names = tool.input.fields_at(path).union(*(v for v in values if isinstance(v, dict)))
            if tool.input.is_open_at(path) or any("." in name for name in names):
                yield keys
                return
            for name in sorted(names):
                inner = [data.get(value, (name,)) for value in values]
                yield from within((*keys, name), (*path, name), inner)

    given = [name for each in args for name in each]
    return tuple(
        ".".join(keys)
        for name in dict.fromkeys([*tool.parameters, *given])
        if name not in tool.bound and (name in given or not _is_protocol(write, view, name))
        for keys in within((name,), (tool.server_name(name),), [a.get(name) for a in args])
    )


def _is_protocol(write: ToolProfile, view: View, name: str) -> bool:
    """Whether an argument is about the request or its answer, and not about what is written."""
    said, location = words(name), write.location_of(name)
    if location == "header":
        return not _PROTOCOL_HEADERS.isdisjoint(said)
    if location != "query" or _SHAPING.isdisjoint(said):
        return False
    # On a DELETE of a whole list, `limit` and `since` choose the records.
    is_bulk = write.action != "create" and not write.ends_in_variable
    is_reads_too = view.probe.read.location_of(name) == "query"
    return not is_bulk and (is_reads_too or write.tool.server_name(name).startswith(("_", "$")))


def diverting_arguments(
    tool: Tool, unchecked: Iterable[str], samples: Sequence[Sample]
) -> list[str]:
    """The optional ones that name a place, or whose effect no trial has shown."""
    tried = {name for sample in samples for name, value in sample.args.items() if value is not None}
    return [
        name
        for name in unchecked
        if name in tool.parameters.keys() - tool.signature.required
        and (is_place(name) or (name not in tried and _INERT.isdisjoint(words(name)[-1:])))
    ]
