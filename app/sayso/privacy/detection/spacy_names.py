"""Finds more names with a spaCy model from a folder that the operator names."""

import re
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from sayso.privacy.detection.spans import Span

if TYPE_CHECKING:
    from spacy.language import Language

# spaCy's memory grows with the text, so a long one is read in pieces, cut at a line or a word.
_PIECE = re.compile(r".{1,5000}\Z|.{2500,5000}\n|.{2500,5000}\s|.{1,5000}", re.DOTALL)
_WORD = re.compile(r"(?<![\w-])[^\W\d_]{2,}(?![\w-]*\d)")
_PERSON_LABELS = {"PERSON", "PER"}
_UNUSED_PARTS = ("tagger", "parser", "attribute_ruler", "lemmatizer", "morphologizer")


class NamesModelError(ValueError):
    """The folder holds no spaCy model that finds names."""


class SpacyNames:
    def __init__(self, folder: Path) -> None:
        if not all((folder / name).is_file() for name in ("config.cfg", "meta.json")):
            inner = next(folder.glob("*/config.cfg"), None)
            hint = f" Did you mean {inner.parent}?" if inner else ""
            cause = "is not a spaCy model: that is a folder with config.cfg and meta.json."
            raise NamesModelError(f"{folder} {cause}{hint}")
        self._folder = folder
        self._lock = threading.RLock()
        self._model: Language | None = None

    def load(self) -> "Language":
        with self._lock:
            if self._model is None:
                self._model = _load(self._folder)
            return self._model

    def find(self, text: str) -> Iterator[Span]:
        for piece in _PIECE.finditer(text):
            if _WORD.search(piece[0]):
                for start, end in self._people(piece[0]):
                    yield Span(piece.start() + start, piece.start() + end, "PERSON")

    def _people(self, text: str) -> list[tuple[int, int]]:
        # spaCy fails on a lone surrogate. Replacing it with "?" keeps the offsets.
        text = text.encode(errors="replace").decode()
        # Outside a memory zone, the model's vocabulary would keep every word that it has seen.
        with self._lock, self.load().memory_zone():
            return [
                (entity.start_char, entity.start_char + len(name))
                for entity in self.load()(text).ents
                if entity.label_ in _PERSON_LABELS and (name := _name_in(entity.text))
            ]


def _name_in(entity: str) -> str:
    """Cut off an id, a next line or an 's, which the model often includes in a name."""
    return re.split(r"\n|(?<!\S)\S*[\d_]|'s$", entity, maxsplit=1)[0].rstrip()


def _load(folder: Path) -> "Language":
    import spacy

    try:
        model = spacy.load(folder, exclude=_UNUSED_PARTS)
    except Exception as error:  # spaCy raises many types for a damaged model.
        raise NamesModelError(f"The spaCy model in {folder} cannot be loaded: {error}") from error
    if not any(_PERSON_LABELS.intersection(labels) for labels in model.pipe_labels.values()):
        raise NamesModelError(f"The spaCy model in {folder} does not label people.")
    return model
