"""Finds many known values in a text, in time that does not grow with their number.

Values are added one at a time during a run, which a compiled pattern or automaton cannot allow.
"""

import html
import re
from collections.abc import Iterator, Sequence
from urllib.parse import unquote

SHORT = 8
"""A value of up to this many characters is found only as a whole word."""
_MIN_PREFIX = 2
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_INSIDE_A_WORD = re.compile(rf"(?<=[^\W_{_UNSPACED}])[^\W_{_UNSPACED}]")
_SPACES = re.compile("[\t\n\r\xa0]")
_ESCAPE = re.compile(
    r"%(?:25)?[0-7][0-9a-f]|%[c-f][0-9a-f](?:%[89ab][0-9a-f]){1,3}"
    r"|\\{1,4}ud[89ab][0-9a-f]{2}\\{1,4}ud[c-f][0-9a-f]{2}"
    r"|\\{1,4}(?:u[0-9a-f]{4}|x[0-9a-f]{2}|[nrt'\"/])|\\\\|&#?\w{2,8};",
    re.IGNORECASE,
)
_ESCAPE_OR_PLUS = re.compile(rf"{_ESCAPE.pattern}|\+", re.IGNORECASE)
_PLUS_FOR_SPACE = re.compile(r"\S\+\w")


class ValueIndex:
    """A trie whose levels double in length, so a value takes few entries however long it is."""

    def __init__(self) -> None:
        self._numbers: dict[str, list[int]] = {}
        self._lengths: dict[str, set[int]] = {}
        """For each prefix of 2, 4, 8... characters, its values' lengths below twice its own."""

    def add(self, value: str, number: int) -> None:
        key = _folded(value)
        if len(key) < (_MIN_PREFIX if _IS_UNSPACED.match(key) else _MIN_PREFIX + 1):
            return
        self._numbers.setdefault(key, []).append(number)
        size = _MIN_PREFIX
        while size <= len(key):
            lengths = self._lengths.setdefault(key[:size], set())
            size *= 2
        lengths.add(len(key))

    def find(self, text: str) -> Iterator[tuple[int, int, Sequence[int]]]:
        """Each match's start, end and value numbers, ignoring case and escapes."""
        if not self._numbers:
            return
        yield from self._find(text)
        escapes = [_ESCAPE] if _ESCAPE.search(text) else []
        escapes += [_ESCAPE_OR_PLUS] if "+" in text and _PLUS_FOR_SPACE.search(text) else []
        for escape in escapes:
            plain, offsets = _unescaped(text, escape)
            for start, end, numbers in self._find(plain):
                yield offsets[start], offsets[end], numbers

    def _find(self, text: str) -> Iterator[tuple[int, int, Sequence[int]]]:
        text, prefixes = _folded(text), self._lengths
        for start in [at for at in range(len(text) - 1) if text[at : at + _MIN_PREFIX] in prefixes]:
            size, room = _MIN_PREFIX, len(text) - start
            while (
                size <= room and (lengths := prefixes.get(text[start : start + size])) is not None
            ):
                # Iterate over a copy, since another thread may be adding a value.
                for length in tuple(lengths) if lengths else ():
                    end = start + length
                    numbers = self._numbers.get(text[start:end]) if length <= room else None
                    if numbers and (length > SHORT or _is_whole(text, start, end)):
                        yield start, end, numbers
                size *= 2


def _is_whole(text: str, start: int, end: int) -> bool:
    return not (_INSIDE_A_WORD.match(text, start) or _INSIDE_A_WORD.match(text, end))


def _folded(text: str) -> str:
    """The text in lower case with plain spaces. Its length is unchanged, so offsets hold."""
    if not text.isascii():
        text = text.replace("\u0130", "i").replace("\u03a3", "\u03c3").replace("\u03c2", "\u03c3")
    return text.lower() if text.isprintable() else _SPACES.sub(" ", text.lower())


def _unescaped(text: str, escape: re.Pattern[str]) -> tuple[str, list[int]]:
    """The text without its escapes, and the original offset of each of its characters."""
    parts, offsets, done = [], list[int](), 0
    for found in escape.finditer(text):
        character = _unescape(found[0])
        parts += [text[done : found.start()], character]
        offsets += [*range(done, found.start()), *[found.start()] * len(character)]
        done = found.end()
    return "".join([*parts, text[done:]]), [*offsets, *range(done, len(text) + 1)]


def _unescape(escape: str) -> str:
    if escape[0] == "%":
        return unquote(unquote(escape))
    if escape[0] == "&":
        return html.unescape(escape)
    if codes := re.findall(r"[ux]([0-9a-f]+)", escape.lower()):
        return bytes.fromhex("".join(c.zfill(4) for c in codes)).decode("utf-16-be", "replace")
    return " " if escape[-1] in "+nrt" else escape[-1]
