"""Conditions for a write whose effect is in none of its arguments, as with `archive` or `clear`."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sayso.authoring.conventions.operation import ToolProfile
from sayso.authoring.conventions.vocabulary import stem
from sayso.authoring.learn import data
from sayso.authoring.learn.data import Keys
from sayso.authoring.learn.inference.views import View, ViewedSample
from sayso.language.values import lower
from sayso.planning.prompts.type_signatures import words

MAX_STATES = 6


class StateChange(NamedTuple):
    condition: str
    cost: float  # A counter is weaker evidence than a flag.
    empties: bool = False
    flips: bool = False
    is_measured: bool = False  # By how much it changes may depend on any argument.
    unless: str = ""  # When the state before was not the one to which the opposite write leads.


def state_changes(
    write: ToolProfile, view: View, cases: Sequence[ViewedSample]
) -> list[StateChange]:
    changed = [case for case in cases if case.before is not None and case.before != case.after]
    if not changed:
        return []
    records = [r for case in cases for r in (case.before, case.after) if r is not None]
    said = {stem(word) for word in (*write.words, *words(" ".join(write.shape)))}
    case, found = changed[0], []
    for keys in dict.fromkeys(k for r in (case.after, case.before) for k, _ in data.parts(r)):
        old, new = data.get(case.before, keys), data.get(case.after, keys)
        if old != new and len(keys) < 3:
            field, earlier = (data.field(r, keys, records) for r in (view.record, view.earlier))
            terms = {
                stem(word) for word in words(f"{' '.join(keys)} {new if _is_word(new) else ''}")
            }
            is_named = any(term in word for term in terms for word in said if len(term) > 2)
            for each in _changes(keys, old, new, field, earlier, is_named):
                if each.empties or not view.has_pages or view.selector:
                    found.append(each._replace(cost=each.cost + 0.3 * (not is_named)))
    return sorted(found, key=lambda each: each.cost)[:MAX_STATES]


def _is_word(value: Any) -> bool:
    return isinstance(value, str) and value.replace("_", "").isalpha() and not data.tokens(value)


def _is_constant(value: Any) -> bool:
    return not (isinstance(value, dict | list) or data.tokens(value))


def _changes(
    keys: Keys, old: Any, new: Any, field: str, earlier: str, is_named: bool
) -> Iterator[StateChange]:
    name = keys[-1] if keys else ""
    if isinstance(old, list) and not new:
        yield StateChange(f"not {field}", 0.9, empties=True, is_measured=True)
    elif isinstance(new, bool):
        yield StateChange(f"{field} == {new}", 0.6)
        yield StateChange(f"{field} != {earlier}", 0.7, flips=True)
    elif _is_word(new) and (is_named or {"state", "status"} & {*words(name)}):
        unless = f"{earlier} != {data.quoted(old)}"
        yield StateChange(f"{field} == {data.quoted(new)}", 0.6, unless=unless)
    elif not is_named or isinstance(new, list):
        return
    elif old is None or new is None:
        yield StateChange(f"{field} is {'not ' * (old is None)}None", 0.8)
    elif type(old) is int and type(new) is int and not data.is_volatile(name):
        if not (old and new):
            yield StateChange(f"{field} {'!=' if new else '=='} 0", 2)
        if abs(new - old) == 1:
            yield StateChange(
                f"{field} == {earlier} {'+' if new > old else '-'} 1", 2.1, is_measured=True
            )


def as_in_examples(
    write: ToolProfile, change: StateChange, unchecked: Sequence[str], cases: Sequence[ViewedSample]
) -> str | None:
    """The condition, for calls like the examples. Another choice or filter may do something else.

    For such a call `ensure` holds from the start, so the write ends as unverified. None if
    the change may depend on an argument that was different in each example, such as an id.
    """
    tool, guards, absent = write.tool, [], []
    for name in dict.fromkeys(each.partition(".")[0] for each in unchecked):
        values = [lower(case.scope["args"]).get(name) for case in cases]
        path = (tool.server_name(name),)
        is_choice = "boolean" in tool.input.types_at(path) or tool.input.is_enum_at(path)
        if all(value is None for value in values):
            absent += [name] * (is_choice or change.empties)
        elif any((name,) in case.sample.varied for case in cases) and not change.is_measured:
            continue  # Free text, such as a reason.
        elif values.count(values[0]) < len(values) or not _is_constant(values[0]):
            return None
        else:
            guards.append(f'args.get("{name}") != {data.quoted(values[0])}')
    if absent:
        guards.append(f"any(args.get(k) is not None for k in {data.quoted_all(absent)})")
    return " or ".join([*guards, change.condition])
