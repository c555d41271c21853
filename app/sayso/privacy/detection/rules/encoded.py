"""Finds Base64 that encodes a text with personal data, which any reader could decode."""

import base64
import re
from collections.abc import Callable, Iterator

from sayso.privacy.detection.spans import BLOCKING, Span

# E-mail and PEM wrap their lines. Fewer than 8 characters cannot hold an address.
_BASE64 = re.compile(
    r"(?<![\w+/-])(?=[\w+/-]{8})(?:[\w+/-]{60,76}+\r?\n(?=[\w+/-]++=*+(?:[\r\n]|\Z)))*+[\w+/-]++=*",
    re.ASCII,
)


def find_encoded(text: str, detect: Callable[[str], list[Span]]) -> Iterator[Span]:
    """The whole encoding is masked. It blocks nothing, since a page's cursor may look like this."""
    for found in _BASE64.finditer(text):
        digits = "".join(found[0].split()).rstrip("=")
        try:
            plain = base64.urlsafe_b64decode(f"{digits}==").decode()
        except ValueError:
            continue
        if any(span.type in BLOCKING or span.type == "ENCODED_DATA" for span in detect(plain)):
            yield Span(*found.span(), "ENCODED_DATA")
