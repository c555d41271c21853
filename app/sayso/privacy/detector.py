"""Finding personal data in text, with no network."""

import re
from collections.abc import Iterable
from pathlib import Path

from sayso.privacy.addresses import find_addresses, find_named_houses
from sayso.privacy.cards import find_cards
from sayso.privacy.keys import find_keys
from sayso.privacy.names import Names
from sayso.privacy.phones import find_phones
from sayso.privacy.spans import Span
from sayso.privacy.standard import StandardFormats

# Everything but a name has a digit, an @ or a long token in it. Most text has none.
_WORTH_A_LOOK = re.compile(r"[\d@]|[\w-]{20}")
# The shortest phone number has seven digits. Cards and SSNs have more.
_SEVEN_DIGITS = re.compile(r"(?:\D*+\d){7}")
# What word processors and input methods put for plain characters; one for one, so offsets hold.
_PLAIN = {
    **dict.fromkeys([0xA0, *range(0x2000, 0x200C), 0x202F, 0x3000], ord(" ")),
    **dict.fromkeys([*range(0x2010, 0x2015), 0x2212], ord("-")),
    **{wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)},
    **dict.fromkeys(range(0x300, 0x370), 0x2BC),  # an accent typed apart counts as a letter
    0x2019: ord("'"),
}
_UNCLAIMED = re.compile(rb"\x00+")
_TRIMMED = re.compile(r"\w(?:.*\w)?", re.DOTALL)


class Detector:
    """Cheap to construct, and safe to share between threads.

    `names_model` is the folder of a spaCy model; a wrong one raises `NamesModelError`.
    """

    def __init__(self, names_model: Path | None = None) -> None:
        self._names = Names(names_model) if names_model else None
        self._standard = StandardFormats()
        # Where two claim the same characters, the earlier one has them.
        self._finders = (
            self._standard.find_ibans,
            find_cards,
            find_keys,
            self._standard.find_emails,
            self._standard.find_ips,
            self._standard.find_ssns,
            find_phones,
            find_addresses,
            find_named_houses,
        )
        of_long_numbers = (find_cards, self._standard.find_ssns, find_phones)
        self._few_digits = tuple(find for find in self._finders if find not in of_long_numbers)

    def warm(self) -> None:
        """Do the slow imports now, so that the first match does not wait for them."""
        self._standard.load()
        if self._names:
            self._names.load()

    def detect(self, text: str, field: str = "") -> list[Span]:
        """The personal data in `text`, sorted and not overlapping, in time linear in its length."""
        plain = text if text.isascii() else text.translate(_PLAIN)
        found: list[Span] = []
        if _WORTH_A_LOOK.search(plain):
            for find in self._finders if _SEVEN_DIGITS.match(plain) else self._few_digits:
                found += find(plain)
        if self._names:
            found += self._names.find(text)
        return sorted(_without_overlaps(plain, found)) if len(found) > 1 else found


def _without_overlaps(text: str, spans: list[Span]) -> Iterable[Span]:
    """A later span keeps what earlier ones leave of it, so nothing that was found goes unmasked."""
    claimed = bytearray(len(text))
    for span in spans:
        for free in _UNCLAIMED.finditer(claimed, span.start, span.end):
            if free.span() == (span.start, span.end):
                yield span
            elif rest := _TRIMMED.search(text, *free.span()):
                yield Span(*rest.span(), span.type)
        claimed[span.start : span.end] = b"\x01" * (span.end - span.start)
