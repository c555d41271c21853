"""Runs the Presidio recognizers that the operator chose by name."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING

from sayso.privacy.detection.cue_words import near, words
from sayso.privacy.detection.spans import BUILT_IN, Span, windows

if TYPE_CHECKING:
    from presidio_analyzer import PatternRecognizer

_MIN_SCORE_WITHOUT_CUE = 0.4
"""From this Presidio score up, a match needs no cue word. A valid checksum scores 1."""
# Presidio compares each match with every other, so it gets small windows of text.
_WINDOW_LENGTH, _MARGIN_LENGTH = 2000, 200


@cache
def available() -> "dict[str, PatternRecognizer]":
    """The recognizers by entity type and by class name. None needs a model or the network."""
    from presidio_analyzer import PatternRecognizer
    from presidio_analyzer import predefined_recognizers as stock

    by_name = {}
    for name in stock.__all__:
        kind = getattr(stock, name)
        if isinstance(kind, type) and issubclass(kind, PatternRecognizer):
            recognizer = kind()  # type: ignore[call-arg]
            if (entity := recognizer.supported_entities[0]) not in BUILT_IN:
                by_name[name] = by_name[entity] = recognizer
    return by_name


class Recognizers:
    def __init__(self, names: Iterable[str]) -> None:
        chosen = dict.fromkeys(available()[name] for name in names)
        self._cues = {each: _any_word(each.context or ()) for each in chosen}

    def find(self, text: str, field: str) -> Iterator[tuple[Span, bool]]:
        """Each match, and whether a cue word of its recognizer is near it or in the field name."""
        field = re.sub(r"(?<=[a-z])(?=[A-Z])|[_.-]", " ", field)
        for window in windows(len(text), _WINDOW_LENGTH, _MARGIN_LENGTH):
            piece = text[window.start : window.end]
            for recognizer, cue in self._cues.items():
                for found in recognizer.analyze(piece, recognizer.supported_entities):
                    start, end = window.start + found.start, window.start + found.end
                    cued = bool(cue.search(field)) or near(cue, text, start, end)
                    if start in window.own and (cued or found.score >= _MIN_SCORE_WITHOUT_CUE):
                        yield Span(start, end, found.entity_type), cued


def _any_word(cues: Iterable[str]) -> re.Pattern[str]:
    return words("|".join(re.escape(cue).replace(r"\ ", "[ _-]") for cue in cues) or "(?!)")
