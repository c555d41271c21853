"""Operations on a string whose card number was replaced by a placeholder on arrival.

The real number is gone, so the operation is tried with several numbers in its place. If all give
the same result, we take it that the real one would too. Otherwise the plan stops with an error.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import count, islice

from sayso.language.limits import EvaluationError, Fuel
from sayso.language.values import DESTROYED, OrderedSet, Value, literal_of, parts_of, text_of

_DIGITS = re.compile(r"\d+(?:[ .-]\d+)*")
_LIKE_A_CARD = re.compile(r"\d(?:[ .-]?\d){11,18}")
_FILLER = "8264019375028461"
_MAX_CLUES = 8

Numbers = Callable[[int], str]
"""Maps a placeholder's position (0, 1, ...) to the number to try in its place."""


def cannot_compute() -> EvaluationError:
    return EvaluationError(
        "This depends on a card number, which was destroyed on arrival.",
        hint="It can only be shown. If it is an id, `parse` it into a field named id.",
    )


def may_be_card(value: Value) -> bool:
    return isinstance(value.data, str) and _LIKE_A_CARD.search(value.data) is not None


def try_with_cards(
    fuel: Fuel, operation: Callable[..., Value], *operands: Value, as_one_word: bool = False
) -> Value:
    """Return `operation(*operands)`, or raise if the result depends on a destroyed number.

    With `as_one_word`, a number inside a longer string is assumed to have had no spaces.
    """
    if not (any(each.destroyed for each in operands) and all(each.known for each in operands)):
        return operation(*operands)
    trials = map(_Substitution, _numbers_to_try(operands, as_one_word))
    first = next(trials)
    result = first.run(fuel, operation, operands)
    for trial in trials:
        if trial.outcome(trial.run(fuel, operation, operands)) != first.outcome(result):
            raise cannot_compute()
    if isinstance(result, EvaluationError):
        raise result
    return _map_strings(result, first.restore)


def _numbers_to_try(operands: Sequence[Value], as_one_word: bool) -> Iterator[Numbers]:
    yield lambda n: f"4738261950{n:06}"
    yield lambda n: f"5162837405918{999_999 - n:06}"
    yield from map(_always, ("3" * 15, "6" * 14))
    if not as_one_word or DESTROYED.fullmatch(text_of(operands[0]).strip()):
        yield from map(_always, ("2718 2818 2845 9045", "2718-2818-2845-9045"))
    # Digits that the plan searches for might have been the number's start, its end or all of it.
    sought = (
        each for each in operands if isinstance(each.data, str | tuple) and not each.destroyed
    )
    clues = [clue for each in sought for clue in _DIGITS.findall(text_of(each))]
    clues += (
        clue for each in operands if each.depth for clue in _LIKE_A_CARD.findall(text_of(each))
    )
    for clue in islice(dict.fromkeys(sorted(clues, key=len, reverse=True)), _MAX_CLUES):
        filler = "" if _LIKE_A_CARD.fullmatch(clue) else _FILLER[len(clue) :]
        yield from map(_always, dict.fromkeys((clue + filler, filler + clue)))


def _always(number: str) -> Numbers:
    return lambda _: number


class _Substitution:
    def __init__(self, numbers: Numbers) -> None:
        self._numbers, self._count = numbers, count()
        self._placeholders: dict[str, str] = {}
        self._texts: dict[int, str] = {}

    def run(
        self, fuel: Fuel, operation: Callable[..., Value], operands: Sequence[Value]
    ) -> Value | EvaluationError:
        fuel.spend(4 * sum(each.weight for each in operands))
        tried = [_map_strings(v, self._substitute) if v.destroyed else v for v in operands]
        try:
            return operation(*tried)
        except EvaluationError as error:
            if error.code == "over_budget":
                raise
            return error

    def outcome(self, result: Value | EvaluationError) -> str:
        """A summary that is equal for two trials whose results differ only in the numbers tried."""
        if isinstance(result, EvaluationError):
            return "an error"
        return literal_of(_map_strings(result, lambda text: self.restore(text, "<>")))

    def restore(self, value: Value, instead: str | None = None) -> str:
        """Put the placeholders, or else `instead`, back in place of the numbers tried."""
        text, tried = text_of(value), self._placeholders
        if len(tried) == 1:
            [(number, placeholder)] = tried.items()
            return text.replace(number, instead or placeholder)
        numbers = rf"{self._numbers(0)[:-6]}\d{{6}}"  # They differ only in their last six digits.
        return re.sub(numbers, lambda n: (instead or tried[n[0]]) if n[0] in tried else n[0], text)

    def _substitute(self, text: Value) -> str:
        """Cached by identity, since two equal strings may have held different cards."""
        if id(text) not in self._texts:
            self._texts[id(text)] = DESTROYED.sub(self._number_for, text_of(text))
        return self._texts[id(text)]

    def _number_for(self, placeholder: re.Match[str]) -> str:
        number = self._numbers(next(self._count))
        self._placeholders[number] = placeholder[0]
        return number


def _map_strings(value: Value, change: Callable[[Value], str]) -> Value:
    data = value.data
    if isinstance(data, str):
        return Value(change(value), value.origin)
    if not value.depth:
        return value
    parts = [_map_strings(part, change) for part in parts_of(data)]
    if isinstance(data, dict):
        return Value(dict(zip(parts[: len(data)], parts[len(data) :], strict=True)), value.origin)
    if isinstance(data, OrderedSet):
        return Value(OrderedSet(parts), value.origin)
    return Value(tuple(parts) if isinstance(data, tuple) else parts, value.origin)
