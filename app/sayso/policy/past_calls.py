"""Records earlier calls, and finds values in their results, for the grounding and order rules."""

import re
from collections.abc import Iterator
from typing import Any, Literal

from sayso.contracts.contract import Frozen

# A joiner between two word characters is inside a token, so "123" is not found in "ord-123", nor
# "500" in "1,500", nor "17" in "12:17:05". Scripts that are written without spaces end a token
# wherever they touch it.
_WORD = r"[^\W\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"
_INSIDE_A_TOKEN = re.compile(
    rf"(?<={_WORD})(?=[-./@+]?{_WORD})|(?<={_WORD}[-./@+])(?={_WORD})"
    r"|(?<=\d)(?=,\d{3}(?!\d))|(?<=\d,)(?=\d{3}(?!\d))"
    r"|(?<=\d)(?=:[0-5]\d(?!\d))|(?<=\d:)(?=[0-5]\d(?!\d))"
)
_CORE = re.compile(r"\w(.*\w)?", re.DOTALL)

# Punctuation that belongs to the token beside it: -500, .env, ../x, -rf, C++, logs/*.
_PREFIX = re.compile(r"[-./\\]\Z")
_SUFFIX = re.compile(r"[+#](?!\w)|~(?![\w~])|/\.\.|[/.]\*")
# The same characters in prose: an ellipsis, a dash between words, a URL's scheme.
_PROSE_BEFORE = re.compile(r"(?:\.\.\.|\w--|://)\Z")
_SEPARATOR = re.compile(r"[\w)\]](?:[./]|-(?!\d))")
_BULLETED_ID = re.compile(r"^-[^\W\d][\w-]{1,20}\d", re.MULTILINE)
_BULLET = re.compile(r"^[ \t]*[-*+](?= +\S)", re.MULTILINE)
# What makes a value that has punctuation at its own edge part of a longer one: /x in ../x.
_CONTINUES_LEFT = re.compile(rf"(?:{_WORD}|[-./\\~*])\Z")
_CONTINUES_RIGHT = re.compile(rf"{_WORD}|[-/\\+#*]|\.[./\w]")

_NUMBER_SIGN = re.compile(r"\A#(?=\w)")
_MINUS = re.compile(r"\u2212|(?<!\w)\u2013(?=\.?\d)")
_MINUS_BEFORE_CURRENCY = re.compile(r"(?<!\w)-([$€£¥₹])(?=\.?\d)")
_BARE_FRACTION = re.compile(r"(?<![\w.)\]/])\.(?=\d)")


class PastCall(Frozen):
    """An earlier call. At the gates it is only `planned` or, in a branch or loop, `possible`."""

    tool: str
    state: Literal["done", "doubtful", "planned", "possible"]
    args: dict[str, Any]
    """The arguments as the server gets them."""
    unknown: tuple[str, ...] = ()
    """The arguments whose values are not known yet."""
    text: str | None = ""
    """The result as `searchable` text. None for a read that is still to come."""
    untrusted: tuple[str, ...] = ()
    """The untrusted texts that a write was given, which a later read may bring back."""
    personal: tuple[str, ...] = ()
    """The personal texts that a write was given."""

    @classmethod
    def possible(cls, tool: str, unknown: tuple[str, ...] = ()) -> "PastCall":
        """Describes a read that may be made, and whose result may then ground anything."""
        return cls(tool=tool, state="possible", args={}, unknown=unknown, text=None)

    def may_ground(self, value: object) -> bool:
        if self.text is not None and not occurs(value, self.text):
            return False
        return not _echoes(value, searchable(list(self.args.values())))


def scalars(data: object, *, keys: bool = False) -> Iterator[object]:
    if isinstance(data, dict):
        if keys:
            yield from data
        data = list(data.values())
    if isinstance(data, list):
        for item in data:
            yield from scalars(item, keys=keys)
    elif data is not None:
        yield data


def searchable(data: object) -> str:
    return "\n".join(dict.fromkeys(map(_spelling, scalars(data, keys=True))))


def tokens_in(text: str) -> set[str]:
    """The words and numbers of `searchable` text. A value that `occurs` there has only these."""
    return set(re.findall(f"{_WORD}+", text))


def occurs(value: object, text: str) -> bool:
    """Says whether the value is a whole token of `searchable` text, ignoring case and a # sign."""
    token = _NUMBER_SIGN.sub("", _spelling(value).strip())
    if not _CORE.search(token):
        alone = re.compile(rf"(?<!\S){re.escape(token)}(?!\S)")
        is_word = token and alone.search(_BULLET.sub("", text) if token in "-*+" else text)
        return bool(is_word) or token in map(str.strip, text.splitlines())
    return any(
        _starts_token(text, start) and _ends_token(text, start + len(token))
        for start in _positions(token, text)
    )


def _echoes(value: object, sent: str) -> bool:
    """Is looser than `occurs`, because a server may change punctuation as it repeats a value."""
    core = _CORE.search(_spelling(value))
    return bool([*_positions(core[0], sent)]) if core else occurs(value, sent)


def _positions(token: str, text: str) -> Iterator[int]:
    """Yields each position at which the token occurs without cutting a word or a number."""
    start = -1
    while (start := text.find(token, start + 1)) >= 0:
        if not any(_INSIDE_A_TOKEN.match(text, edge) for edge in (start, start + len(token))):
            yield start


def _starts_token(text: str, start: int) -> bool:
    before = text[max(start - 3, 0) : start]
    if not text[start].isalnum():
        return not _CONTINUES_LEFT.search(before)
    return not _PREFIX.search(before) or bool(
        _PROSE_BEFORE.search(before)
        or (start > 1 and _SEPARATOR.match(text, start - 2))
        or _BULLETED_ID.match(text, start - 1)
    )


def _ends_token(text: str, end: int) -> bool:
    return not (_SUFFIX if text[end - 1].isalnum() else _CONTINUES_RIGHT).match(text, end)


def _spelling(scalar: object) -> str:
    if isinstance(scalar, float) and scalar.is_integer():
        scalar = int(scalar)
    text = str(scalar).casefold()
    if not text.isascii():
        text = _MINUS.sub("-", text)
    text = _MINUS_BEFORE_CURRENCY.sub(r"\1-", text) if "-" in text else text
    return _BARE_FRACTION.sub("0.", text) if "." in text else text
