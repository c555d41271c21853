"""Screens data as it enters a run: destroys card numbers and records other personal values."""

import re
import threading
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from sayso.language.values import Value, fields, parts_of, text_of
from sayso.privacy.detection.decoding import decoded
from sayso.privacy.detection.field_names import THING, kind_of, names_personal_data
from sayso.privacy.detection.labels import cell_headings, headings_in, is_value_key, labels_in
from sayso.privacy.detection.spans import Span
from sayso.privacy.vault import CARD, DECLARED, PERSON, PLACEHOLDER, Reach, Secret, Vault

_ID_FIELD = re.compile(r"(?:^|[_\-.])(?i:u?u?ids?|skus?)$|[a-z]I[dD]s?$")
_LIKE_AN_ID = frozenset({CARD, "POSSIBLE_CARD", "PHONE_NUMBER", "US_SSN", "API_KEY"})
"""The types that an id can be mistaken for. An id that is an e-mail address is still personal."""
_MIN_CODE, _MIN_NUMBER, _MIN_CARD_NUMBER = 10**2, 10**5, 10**11
_NAME_CLAIMS = ("name", "given_name", "middle_name", "family_name", "nickname")
_NAME_PART = re.compile(r"[^\W\d_]{2,}(?:['\u2019][^\W\d_]+)?")
_PARTICLES = re.compile("van|von|der|den|del|dos|bin|the|and|mrs|miss|prof", re.IGNORECASE)


class Detect(Protocol):
    def __call__(self, text: str, field: str = "") -> list[Span]:
        """`field` is the text's place in JSON data, as `parent.name`."""


def detect_nothing(text: str, field: str = "") -> list[Span]:
    return []


class CardNumbers:
    """Numbers the cards of a run, so that each card has exactly one placeholder of its own."""

    def __init__(
        self, fingerprint: Callable[[str], str] | None = None, earlier: Iterable[Secret] = ()
    ) -> None:
        """Without a keyed `fingerprint`, the journal keeps nothing that identifies a card."""
        self._fingerprint, self._lock = fingerprint, threading.Lock()
        pairs = [each.value.partition(" ")[::2] for each in earlier if each.type == CARD]
        self._numbers = {digest: int(number) for number, digest in pairs}
        self._last = max((int(number) for number, _ in pairs), default=0)

    def reserve(self, text: str) -> None:
        """Skip the numbers of the card placeholders in this text, whose cards are unknown."""
        taken = map(int, re.findall(rf"<{CARD}_(\d{{1,6}})>", text))
        self._last = max([self._last, *taken])

    def destroy(self, card: str) -> tuple[str, Secret]:
        """The card's placeholder, and the secret that the journal keeps in place of the card."""
        digits = "".join(str(int(each)) for each in decoded(card).text if each.isdecimal())
        kept = self._fingerprint(digits) if self._fingerprint else ""
        with self._lock:
            if (kept or digits) not in self._numbers:
                self._last = self._numbers[kept or digits] = self._last + 1
            number = self._numbers[kept or digits]
        return f"<{CARD}_{number}>", Secret(type=CARD, value=f"{number} {kept}")


@dataclass(frozen=True)
class RunDetector:
    """The detector, together with the values and cards that one run already knows."""

    detect: Detect
    known: Vault = field(default_factory=Vault)
    """The values in the user's retained runs."""
    cards: CardNumbers = field(default_factory=CardNumbers)
    own: Vault = field(default_factory=Vault)
    """The run's own values, which it need not take from `known`."""

    def __call__(self, text: str, field: str = "") -> list[Span]:
        return self.detect(text, field)

    def in_reply(self, text: str, role: str) -> tuple[Secret, ...]:
        """The personal values in a model's reply. They block nothing, and no card is destroyed."""
        kinds = {CARD: "POSSIBLE_CARD"}
        # The reader may repeat text that other models must not see. The others see the same text.
        reach = (Reach.MODELS if role == "reader" else Reach.VIEWERS).value
        return tuple(
            Secret(type=kinds.get(s.type, s.type), value=text[s.start : s.end], reach=reach)
            for s in self.detect(text, "")
            if not PLACEHOLDER.search(text, max(s.start - 1, 0), s.end + 1)
        )


class Screen:
    """Screens one batch of incoming data, and collects its secrets in `found`."""

    def __init__(self, detect: Detect, id_fields: Collection[str] = ()) -> None:
        self._detect = detect if isinstance(detect, RunDetector) else RunDetector(detect)
        self._id_fields = id_fields
        self._found: dict[tuple[str, str], Secret] = {}
        self._screened: dict[tuple[str, str], str] = {}
        self._recurring: list[Secret] = []
        self._sent: list[Secret] = []

    @property
    def found(self) -> tuple[Secret, ...]:
        values = {value for _, value in self._found}
        recurring = {each.value: each for each in self._recurring if each.value not in values}
        # Values from other runs block nothing: a user may search for a word in their own address.
        masked = (each.reaching(Reach.MODELS) for each in recurring.values())
        return *self._found.values(), *masked, *self._sent

    def __call__(self, data: Any, field: str = "", headings: Sequence[str] = ()) -> Any:
        """Record the personal values in JSON data, and return the data without card numbers."""
        if isinstance(data, str):
            if (data, field) not in self._screened:
                self._screened[data, field] = self._text(data, field)
            return self._screened[data, field]
        if isinstance(data, dict):
            inside = f"{field.rpartition('.')[2][-100:]}." if field else ""
            headings = headings_in(data)
            label = _first_personal(labels_in(data)) if any(map(is_value_key, data)) else None
            return {
                self(key): self(
                    value, label if label and is_value_key(key) else f"{inside}{key}", headings
                )
                for key, value in data.items()
            }
        if isinstance(data, list | tuple):
            if cells := cell_headings(data, headings):
                return [self._row(row, number, cells, field) for number, row in enumerate(data)]
            return [self(item, field) for item in data]
        return self._number(data, field) if isinstance(data, int | float) else data

    def declare(self, value: Value) -> None:
        """Record the parts of a value that are marked personal."""
        for text in _marked(value):
            self._record(DECLARED, text)

    def sent(self, args: Value, accepting: Collection[str]) -> None:
        """Record what a plan has passed to a tool's `accepts_personal` arguments."""
        given = fields(args) if accepting and isinstance(args.data, dict) else {}
        values = (value for name, value in given.items() if name in accepting)
        texts = (text for value in values for text in _texts(value) if text.strip())
        self._sent += (Secret(type=DECLARED, value=t, reach=Reach.VIEWERS.value) for t in texts)

    def claims(self, claims: dict[str, Any]) -> None:
        """Record the personal values in a user's claims, and each part of their name."""
        self(claims, "user")
        names = [name for key in _NAME_CLAIMS if isinstance(name := claims.get(key), str)]
        names += (
            value for kind, value in self._found if kind == PERSON and value in claims.values()
        )
        for name in names:
            parts = [] if "@" in name else _NAME_PART.findall(name)
            for part in (name, *parts):
                if len(part) > 1 and not _PARTICLES.fullmatch(part):
                    self._record(PERSON, part)

    def recall(self, texts: Iterable[str]) -> None:
        """Record the values in these texts that are known from the user's other runs."""
        if self._detect.known:
            found = self._detect.known.found_in(texts)
            self._recurring += (each for each in found if not self._detect.own.get(each.value))

    def _record(self, kind: str, value: str) -> None:
        if (kind, value) not in self._found and value.strip():
            self._found[kind, value] = Secret(type=kind, value=value)

    def _row(self, row: Any, number: int, cells: dict[tuple[int, int], str], field: str) -> Any:
        if not isinstance(row, list):
            return self(row, field)
        names = (_first_personal([cells.get((number, at), "")]) for at in range(len(row)))
        return [self(cell, name or field) for cell, name in zip(row, names, strict=True)]

    def _number(self, number: float, field: str) -> float | str:
        if not (_MIN_CODE <= number < 10**20 and number == int(number)):
            return number
        text = str(int(number))
        if names_personal_data(field):
            screened = self._text(text, field)
        elif number >= _MIN_CARD_NUMBER:
            screened = self._text(text, field, only=CARD)
        else:
            if number >= _MIN_NUMBER:
                self.recall([text])
            return number
        return number if screened == text else screened

    def _text(self, text: str, field: str, only: str | None = None) -> str:
        spans = self._detect(text, field)
        if spans and (field.rpartition(".")[2] in self._id_fields or _ID_FIELD.search(field)):
            spans = [span for span in spans if span.type not in _LIKE_AN_ID]
        if not (spans and spans[0].end - spans[0].start == len(text)):
            self.recall([text])
        pieces, done = [], 0
        for span in spans:
            value = text[span.start : span.end]
            if span.type == CARD:
                placeholder, kept = self._detect.cards.destroy(value)
                self._found[CARD, kept.value] = kept
                pieces += [text[done : span.start], placeholder]
                done = span.end
            elif only is None:
                self._record(span.type, value)
        return "".join([*pieces, text[done:]])


def _first_personal(labels: Iterable[str]) -> str | None:
    """A label is only a guess at a field's name, so it may add findings but never remove one."""
    return next((label for label in labels if kind_of(label) not in ("", THING)), None)


def _texts(value: Value) -> Iterable[str]:
    inside = value.data.values() if isinstance(value.data, dict) else parts_of(value.data)
    if value.depth:
        return (text for part in inside for text in _texts(part))
    return [value.data] if isinstance(value.data, str) else []


def _marked(value: Value) -> Iterable[str]:
    if not value.origin.personal or not value.known:
        return ()
    if value.depth:
        return (text for part in parts_of(value.data) for text in _marked(part))
    return () if value.data is None or isinstance(value.data, bool) else (text_of(value),)
