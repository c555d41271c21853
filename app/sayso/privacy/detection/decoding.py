"""Removes escapes and look-alike characters from text, and maps offsets back to the original."""

import html
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import unquote

_MAX_LAYERS = 3
"""The most nested encodings to remove, as in a URL inside a URL inside JSON."""

# Look-alikes from word processors and input methods. Each is one character, so offsets hold.
_LOOKALIKES = {
    **dict.fromkeys([0xA0, *range(0x2000, 0x200C), 0x202F, 0x3000], ord(" ")),
    **dict.fromkeys([*range(0x2010, 0x2015), 0x2212], ord("-")),
    **{wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)},
    **dict.fromkeys(range(0x300, 0x370), 0x2BC),  # A combining accent counts as a letter.
    **{
        code: ord("0") + unicodedata.decimal(chr(code))
        for code in range(0x660, 0x1820)
        if chr(code).isdecimal()
    },
    0x2019: ord("'"),
}
_ESCAPE = re.compile(
    r"""%(?: [0-7][\da-f] | [cd][\da-f]%[89ab][\da-f] | e[\da-f](?:%[89ab][\da-f]){2} )
      | \\(?-i: u[\da-fA-F]{4} | x[\da-fA-F]{2} | [nrtfb"'/\\] )
      | &(?: \#\d{1,7};? | \#x[\da-f]{1,6};? | [a-z][a-z\d]{1,9}; )""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_MAY_BE_ENCODED = re.compile(r"[%\\&+]")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "f": " ", "b": " "}
_FORM_VALUE = re.compile(r"(?<![^?&\s\"'])([\w.\[\]-]{1,40}+=)([^&\s\"']++)")
_KEEPS_ITS_PLUS = re.compile(r"@|%40|key|token|secret|passw|[A-Za-z\d/]{24}", re.IGNORECASE)
_INNER_PLUS = re.compile(r"(?<=.)\+")

# Scripts that put no space between words, or none between a word and its particle.
UNSPACED = "\u0590-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7af\uf900-\ufaff\uff66-\uff9f"
_BOUNDARY = re.compile(
    rf"""(?P<invisible>[\xad\u200c-\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff])
      | (?P<dash>(?<=\d)[\u30fc\uff70](?=\d))
      | (?<=[{UNSPACED}])(?<!\d[\u30fc\uff70])(?=[A-Za-z\d+(-])
      | (?<=[A-Za-z\d])(?=[{UNSPACED}])""",
    re.VERBOSE,
)


@dataclass(slots=True)
class _Layer:
    """One pass of replacements, as the end offset of each in the new text and in the old."""

    new_ends: list[int] = field(default_factory=lambda: [0])
    old_ends: list[int] = field(default_factory=lambda: [0])

    def before(self, offset: int) -> int:
        last = bisect_right(self.new_ends, offset) - 1
        return self.old_ends[last] + offset - self.new_ends[last]


@dataclass(slots=True)
class Decoded:
    text: str
    _layers: tuple[_Layer, ...] = ()

    def original(self, offset: int) -> int:
        for layer in reversed(self._layers):
            offset = layer.before(offset)
        return offset

    def replace(self, pattern: re.Pattern[str], convert: Callable[[re.Match[str]], str]) -> bool:
        """Replace matches, and return whether any changed. Each gives itself or 0-1 characters."""
        layer = _Layer()

        def record(found: re.Match[str]) -> str:
            new = convert(found)
            if new != found[0]:
                unchanged = found.start() - layer.old_ends[-1]
                layer.new_ends.append(layer.new_ends[-1] + unchanged + len(new))
                layer.old_ends.append(found.end())
            return new

        self.text = pattern.sub(record, self.text)
        if changed := len(layer.new_ends) > 1:
            self._layers += (layer,)
        return changed


def decoded(text: str) -> Decoded:
    """Remove percent-encoding, backslash escapes and HTML entities.

    A space is inserted where Latin letters or digits touch a script that uses no spaces.
    """
    if text.isascii() and not _MAY_BE_ENCODED.search(text):
        return Decoded(text)
    result = Decoded(_FORM_VALUE.sub(_with_spaces, text) if "+" in text and "=" in text else text)
    for _ in range(_MAX_LAYERS):
        if not result.replace(_ESCAPE, _unescape):
            break
    if not result.text.isascii():
        result.text = result.text.translate(_LOOKALIKES)
        result.replace(_BOUNDARY, lambda m: "" if m["invisible"] else "-" if m["dash"] else " ")
    return result


def _with_spaces(pair: re.Match[str]) -> str:
    """Restore the spaces in a form value, which are written as plus signs."""
    return pair[0] if _KEEPS_ITS_PLUS.search(pair[0]) else pair[1] + _INNER_PLUS.sub(" ", pair[2])


def _unescape(found: re.Match[str]) -> str:
    escape = found[0]
    if escape[0] == "%":
        with suppress(UnicodeError):
            return unquote(escape, errors="strict")
        return escape
    if escape[0] == "&":
        return character if len(character := html.unescape(escape)) == 1 else escape
    return chr(int(escape[2:], 16)) if escape[2:] else _CONTROLS.get(escape[1], escape[1])
