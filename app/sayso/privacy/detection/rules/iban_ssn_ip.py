"""Finds IBANs, SSNs and IP addresses. Patterns pick candidates, and a library validates them."""

import ipaddress
import re
import threading
from collections.abc import Iterator
from functools import cache
from string import ascii_uppercase
from typing import TYPE_CHECKING

from sayso.privacy.detection import cue_words as cues
from sayso.privacy.detection.spans import Span

if TYPE_CHECKING:
    from presidio_analyzer import PatternRecognizer

_IBAN = re.compile(r"\b[A-Za-z]{2}\d\d(?=(?P<rest>(?:[ -]?[A-Za-z\d]){11,34}))", re.ASCII)
_SSN = re.compile(rf"(?=\d{{3}}){cues.NUMBER_START}\d{{3}}([ .-]?)\d\d\1\d{{4}}{cues.NUMBER_END}")
_SSN_WORD = cues.words("ssn|ss#|social(?: security)?")
_SSN_AFTER = re.compile(rf" (?:\(|is \w+ ){_SSN_WORD.pattern}", re.IGNORECASE)
_IPV4 = re.compile(r"(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?!\w|\.\d)")
_IPV6 = re.compile(
    r"(?<![\w.])(?=[\da-f:]{0,8}[\da-f]{3})(?:[\da-f]{1,4}|:)(?::[\da-f]{0,4}){1,7}"
    r"(?:(?<=[\da-f])|(?<=::))(?!\w|\.\d)",
    re.IGNORECASE,
)
_VERSION_WORD = re.compile(
    r"(?:\b(?:v|ver|release|driver|section|(?:upgrad|updat)\w* (?:to|from))\W{1,3}|[=<>~]=)\Z", re.I
)
_AS_DIGITS = str.maketrans({" ": "", "-": ""} | {c: str(int(c, 36)) for c in ascii_uppercase})
_IMPORT_LOCK = threading.Lock()


@cache
def load() -> "dict[str, PatternRecognizer]":
    """Import Presidio, which takes seconds, only when the first candidate needs it."""
    with _IMPORT_LOCK:
        from presidio_analyzer.predefined_recognizers import IbanRecognizer, UsSsnRecognizer

    return {"iban": IbanRecognizer(), "ssn": UsSsnRecognizer()}


def find_ibans(text: str) -> Iterator[Span]:
    for found in _IBAN.finditer(text):
        candidate = (found[0] + found["rest"]).upper()
        # The next word looks like one more group, so try each possible end.
        for word in re.finditer(r"\w+", candidate):
            iban = candidate[: word.end()]
            if _passes_mod_97(iban) and load()["iban"].validate_result(re.sub(r"\W", "", iban)):
                yield Span(found.start(), found.start() + len(iban), "IBAN_CODE")
                break


def find_ssns(text: str) -> Iterator[Span]:
    for found in _SSN.finditer(text):
        if cues.labelled_as_id(text, found.start()):
            continue
        # A number that the text calls an SSN counts, even if it could never have been issued.
        if (
            cues.precedes(_SSN_WORD, text, found.start())
            or _SSN_AFTER.match(text, found.end())
            or (found[1] == "-" and not load()["ssn"].invalidate_result(found[0]))
        ):
            yield Span(*found.span(), "US_SSN")


def find_ips(text: str) -> Iterator[Span]:
    candidates = list(_IPV4.finditer(text)) if text.count(".") >= 3 else []
    if "::" in text or text.count(":") >= 7:
        candidates += _IPV6.finditer(text)
    for found in candidates:
        start = found.start()
        is_version = cues.labelled_as_id(text, start) or cues.precedes(_VERSION_WORD, text, start)
        if not is_version and _is_somebodys_ip(found[0]):
            yield Span(*found.span(), "IP_ADDRESS")


def _is_somebodys_ip(candidate: str) -> bool:
    """127.0.0.1, 0.0.0.0 and netmasks are the same on every machine, so they identify nobody."""
    try:
        address = ipaddress.ip_address(candidate)
    except ValueError:
        return False
    return not (address.is_loopback or address.is_unspecified or candidate.startswith("255."))


def _passes_mod_97(iban: str) -> bool:
    """A quick filter for the many product codes and hashes that start like an IBAN."""
    return len(iban) >= 15 and int((iban[4:] + iban[:4]).translate(_AS_DIGITS)) % 97 == 1
