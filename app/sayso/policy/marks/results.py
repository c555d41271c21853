"""Works out the marks of a result when it arrives, and puts them on its value."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sayso.contracts.messages import ResultMarks, ResultPath
from sayso.contracts.tool import Tool
from sayso.language.values import MaybeRow, Origin, Value, fields, lower, text_of
from sayso.policy.marks.echoes import Arguments, Echoes, Leaf, Written, leaves_of, texts_in
from sayso.policy.marks.fields import personal_values, places_of
from sayso.policy.past_calls import scalars
from sayso.privacy.screening import Detect


def marks_of(
    tool: Tool,
    result: Any,
    text: str,
    args: Value,
    written: Sequence[Written],
    id_fields: frozenset[str],
) -> ResultMarks:
    """`text` is the reply's raw text. `written` are the earlier writes that it may repeat."""
    contract = tool.contract
    if not (contract.untrusted or contract.personal or args.origin.marked or written):
        return ResultMarks()
    leaves, echoes = list(leaves_of(result)), Echoes(tool, result, id_fields)
    as_text = [leaf for leaf in leaves if isinstance(leaf[1], str)]
    untrusted = places_of(contract.untrusted, tool, result, leaves, text)
    untrusted.intersection_update(place for place, _ in as_text)
    untrusted.update(echoes.untrusted(leaves, args, written))
    personal = places_of(contract.personal, tool, result, leaves, text)
    personal.update(echoes.personal(leaves, args, written))
    return _beyond_the_contract(tool, leaves, untrusted, personal)


def echoed(tool: Tool, result: Any, args: Value) -> ResultMarks:
    """Returns the marks that a result of `find` gets from `args`. Its reads gave it the others."""
    if not args.origin.marked:
        return ResultMarks()
    leaves, echoes = list(leaves_of(result)), Echoes(tool, result, frozenset())
    untrusted, personal = echoes.untrusted(leaves, args, ()), echoes.personal(leaves, args, ())
    words = tool.output.words
    plain = {place for place, item in leaves if item in words}
    return ResultMarks(
        untrusted=tuple(place for place in untrusted if place not in plain),
        personal=tuple(place for place in personal if place not in plain),
    )


def _beyond_the_contract(
    tool: Tool, leaves: list[Leaf], untrusted: set[ResultPath], personal: set[ResultPath]
) -> ResultMarks:
    """Drops the schema's own words, and the places that `Tool.result_value` marks anyway."""
    words, found = tool.output.words, untrusted | personal
    free = {place: item for place, item in leaves if place in found and item not in words}
    untrusted = untrusted - {
        p for p, item in free.items() if isinstance(item, str) and tool.is_untrusted(_path(p))
    }
    personal = personal - {p for p in free if tool.is_personal(_path(p[:-2] if None in p else p))}
    return ResultMarks(
        untrusted=tuple(place for place in free if place in untrusted),
        personal=tuple(place for place in free if place in personal),
    )


def _path(place: ResultPath) -> tuple[str | int, ...]:
    return tuple(part for part in place if part is not None)


def to_mask(
    tool: Tool, result: Any, marks: ResultMarks, args: Value, detect: Detect
) -> Iterator[str]:
    """Yields the values that must be masked wherever they recur, for the marks to hide them."""
    places = set(marks.personal)
    texts = (str(item) for place, item in leaves_of(result) if place in places) if places else ()
    sent = texts_in(args, personal=True)
    for text in texts:
        # Where an argument is repeated as it is, the rest of the sentence may stay readable.
        whole = [] if tool.contract.personal else [each for each in sent if each in text]
        yield from (each for each in whole if not detect(each))
        yield from personal_values(tool, () if whole else [text])


def personal_in_error(tool: Tool, error: str, args: Value) -> Iterable[str]:
    """An error has no fields, so all of it is personal if the tool's results may be."""
    sent = list(texts_in(args, personal=True))
    if tool.contract.wraps and args.depth:
        # `send` may have escaped a value, which masking would then no longer recognise.
        accepted = [lower(v) for name, v in fields(args).items() if name in tool.personal_arguments]
        sent += (each for each in scalars(accepted) if isinstance(each, str) and each.strip())
    is_reworded = Arguments(each for each in sent if each not in error).are_repeated_in(error)
    is_personal = tool.contract.personal or is_reworded
    return personal_values(tool, [error.rstrip(".")] if is_personal else [])


def with_marks(value: Value, marks: ResultMarks) -> Value:
    origins = dict.fromkeys(marks.untrusted, Origin(untrusted=True))
    for place in marks.personal:
        origins[place] = Origin(untrusted=place in origins, personal=True)
    value = _marked(value, (), origins) if origins else value
    return MaybeRow(value.data, value.origin) if marks.maybe_row else value


def _marked(value: Value, place: ResultPath, origins: dict[ResultPath, Origin]) -> Value:
    def part(item: Value, *path: str | int | None) -> Value:
        return _marked(item, (*place, *path), origins)

    data = value.data
    if isinstance(data, dict):
        data = {part(k, text_of(k), None): part(item, text_of(k)) for k, item in data.items()}
    elif isinstance(data, list | tuple):
        data = type(data)(part(item, index) for index, item in enumerate(data))
    elif place not in origins:
        return value
    return Value(data, value.origin | origins.get(place, value.origin))
