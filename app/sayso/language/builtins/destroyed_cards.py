"""Computing with a text whose card number was destroyed on arrival.

The placeholder is not the number, so an operation is tried with several numbers in its place.
If they all give the same result, so would the real one. If not, the plan stops.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import count, islice

from sayso.language.limits import EvaluationError, Fuel
from sayso.language.values import DESTROYED, Members, Value, literal_of, parts_of, text_of

_DIGITS = re.compile(r"\d+(?:[ .-]\d+)*")
_LIKE_A_CARD = re.compile(r"\d(?:[ .-]?\d){11,18}")
_FILLER = "8264019375028461"
_MOST_CLUES = 8

Numbers = Callable[[int], str]
"""The number to try in place of the first placeholder, the second, and so on."""


def cannot_compute() -> EvaluationError:
    return EvaluationError(
        "This depends on a card number, which was destroyed on arrival.",
        hint="It can only be shown. If it is an id, `parse` it into a field named id.",
    )


def could_be_a_card(value: Value) -> bool:
    return isinstance(value.data, str) and _LIKE_A_CARD.search(value.data) is not None


def whatever_the_card(
    fuel: Fuel, operation: Callable[..., Value], *operands: Value, as_one_word: bool = False
) -> Value:
    """`operation(*operands)`, if no destroyed number matters to it.

    With `as_one_word`, a number inside a longer text is taken to have had no spaces.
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
    return _with_texts(result, first.put_back)


def _numbers_to_try(operands: Sequence[Value], as_one_word: bool) -> Iterator[Numbers]:
    yield lambda n: f"4738261950{n:06}"
    yield lambda n: f"5162837405918{999_999 - n:06}"
    yield from map(_always, ("3" * 15, "6" * 14))
    if not as_one_word or DESTROYED.fullmatch(text_of(operands[0]).strip()):
        yield from map(_always, ("2718 2818 2845 9045", "2718-2818-2845-9045"))
    # Digits that the plan looks for might have been the number's first or last, or all of it.
    sought = (
        each for each in operands if isinstance(each.data, str | tuple) and not each.destroyed
    )
    clues = [clue for each in sought for clue in _DIGITS.findall(text_of(each))]
    clues += (
        clue for each in operands if each.depth for clue in _LIKE_A_CARD.findall(text_of(each))
    )
    for clue in islice(dict.fromkeys(sorted(clues, key=len, reverse=True)), _MOST_CLUES):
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
        tried = [_with_texts(each, self._put_in) if each.destroyed else each for each in operands]
        try:
            return operation(*tried)
        except EvaluationError as error:
            if error.code == "over_budget":
                raise
            return error

    def outcome(self, result: Value | EvaluationError) -> str:
        """The same for two trials if their results differ only in the whole numbers tried."""
        if isinstance(result, EvaluationError):
            return "an error"
        return literal_of(_with_texts(result, lambda text: self.put_back(text, "<>")))

    def put_back(self, value: Value, instead: str | None = None) -> str:
        text, held = text_of(value), self._placeholders
        if len(held) == 1:
            [(number, placeholder)] = held.items()
            return text.replace(number, instead or placeholder)
        numbers = rf"{self._numbers(0)[:-6]}\d{{6}}"  # They differ only in their last six digits.
        return re.sub(numbers, lambda n: (instead or held[n[0]]) if n[0] in held else n[0], text)

    def _put_in(self, text: Value) -> str:
        """One value is equal to itself, but two alike may have held different cards."""
        if id(text) not in self._texts:
            self._texts[id(text)] = DESTROYED.sub(self._number_for, text_of(text))
        return self._texts[id(text)]

    def _number_for(self, placeholder: re.Match[str]) -> str:
        number = self._numbers(next(self._count))
        self._placeholders[number] = placeholder[0]
        return number


def _with_texts(value: Value, change: Callable[[Value], str]) -> Value:
    data = value.data
    if isinstance(data, str):
        return Value(change(value), value.origin)
    if not value.depth:
        return value
    parts = [_with_texts(part, change) for part in parts_of(data)]
    if isinstance(data, dict):
        return Value(dict(zip(parts[: len(data)], parts[len(data) :], strict=True)), value.origin)
    if isinstance(data, Members):
        return Value(Members(parts), value.origin)
    return Value(tuple(parts) if isinstance(data, tuple) else parts, value.origin)
