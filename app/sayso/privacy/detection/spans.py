"""Ranges of a text: the spans of personal data, and the windows in which a long text is read."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True, order=True, slots=True)
class Span:
    """`text[start:end]` is personal data of this type."""

    start: int
    end: int
    type: str


BLOCKING = frozenset(
    {"CREDIT_CARD", "POSSIBLE_CARD", "EMAIL_ADDRESS", "PHONE_NUMBER", "IBAN_CODE", "US_SSN"}
    | {"IP_ADDRESS", "STREET_ADDRESS", "API_KEY"}
)
"""The types that the guard blocks in arguments. Other types are only masked."""
BUILT_IN = (
    BLOCKING
    | {"PERSON", "DATE_OF_BIRTH", "PASSPORT_NUMBER", "GOVERNMENT_ID", "BANK_ACCOUNT"}
    | {"CREDENTIAL", "ENCODED_DATA"}
)
"""An operator's recognizers add types of their own, named in upper case like these."""


class Window(NamedTuple):
    start: int
    end: int
    own: range
    """This window reports the matches that start in this range. The rest of it is context."""


def windows(length: int, size: int, margin: int) -> Iterator[Window]:
    for start in range(0, length, size):
        yield Window(max(0, start - margin), start + size + margin, range(start, start + size))
