"""Finds people's names from the lexicon, capital letters and the surrounding words.

A name is a first word plus the words that can continue it. The more likely those words are to mean
something else, as in "Rose Gold", the more evidence they need.
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache

from sayso.privacy.detection.cue_words import word_set
from sayso.privacy.detection.field_names import ROLE
from sayso.privacy.detection.names import cjk, cues
from sayso.privacy.detection.names.lexicon import (
    COMMON_FAMILY,
    COMMON_GIVEN,
    FAMILY,
    GIVEN,
    GRAMMAR,
    ORDINARY,
    PLACE,
    PROPER,
    key_of,
    lexicon,
)
from sayso.privacy.detection.spans import Span

_MAX_WORDS = 5
_LISTED = GIVEN | FAMILY
_NOT_A_WORD = GRAMMAR | ORDINARY
"""The bits given to a token that is an id, a number, a path or an address."""

# A run of letters that is not part of an id, a path or an e-mail address.
_LETTERS = re.compile(r"(?<![\w@/])(?<!\w\.)[^\W\d_]++(?![\w@/])")
_CAPITALISED = re.compile(r"\b[^\W\d_a-z][^\W\d_A-Z]{2,30}\b")
_TOKEN = re.compile(r"[<@#/]?\w++(?:['./@-]\w++)*+")
_EXTENSION = re.compile(r"(?<=[^\W\d_])\.(?:md|txt|csv|json|html?|pdf|docx?|xlsx?|vcf|jpe?g|png)\Z")
_WORD = re.compile(r"[^\W\d_]{1,30}(?:['-][^\W\d_]{1,30}){0,2}|(?:[A-Z]\.){1,2}[A-Z]")
_FIELD_VALUE = re.compile(r"[^\W\d_](?:[^\W\d_]|[\u0900-\u0e7f ,.'・·-]){1,79}")
_NO_VALUE = word_set("unknown none null na anonymous guest test true false string")

# How strongly the preceding words suggest a name.
_NO_CUE, _MAYBE, _PERSON, _SURE = range(4)


class _NameToken:
    __slots__ = ("bits", "capital", "end", "gap", "initial", "key", "start")

    def __init__(self, spelling: str, start: int, gap: str) -> None:
        self.start, self.end, self.gap = start, start + len(spelling), gap
        self.key, self.bits, self.capital, self.initial = _look_up(spelling[:64])

    @property
    def plain(self) -> bool:
        """Whether the lexicon lists no meaning for the word other than a name."""
        return not self.bits & (ORDINARY | GRAMMAR)


@lru_cache(maxsize=8192)
def _look_up(spelling: str) -> tuple[str, int, bool, bool]:
    key = key_of(spelling)
    initial = spelling.isupper() and (len(spelling) == 1 or "." in spelling)
    capital = spelling[0].isupper() and not spelling.isupper()
    if not _WORD.fullmatch(spelling):
        return key, _NOT_A_WORD, capital, False
    known = lexicon()
    bits = known.get(key)
    if bits is None:
        parts = [known.get(part, 0) for part in re.split("['-]", key)]
        if cues.FAMILY_FORM.search(key):
            bits = FAMILY
        elif "'" in key:
            bits = parts[-1] & FAMILY if len(key.split("'")[-1]) > 2 else _NOT_A_WORD
        elif all(part & _LISTED for part in parts) and any(not part & ORDINARY for part in parts):
            bits = (parts[0] | parts[-1]) & ~(ORDINARY | GRAMMAR)
        else:
            bits = ORDINARY if any(part & ORDINARY for part in parts) else 0
    return key, bits, capital, initial


def _words(text: str) -> list[_NameToken]:
    words, done = list[_NameToken](), 0
    for token in _TOKEN.finditer(text):
        spelling, gap = token[0].removesuffix("'s"), text[done : token.start()]
        if "." in spelling and gap == " " and words and words[-1].bits & GIVEN:
            # A file that is named after a person, as in "Ida Berg.pdf".
            spelling = _EXTENSION.sub("", spelling) if words[-1].capital else spelling
        words.append(_NameToken(spelling, token.start(), gap))
        done = words[-1].end
    return words


@cache
def trigger_words() -> frozenset[str]:
    """A text with none of these words has no name, unless it has unknown capitalised words."""
    names = (
        word
        for word, bits in lexicon().items()
        if not bits & GRAMMAR and (bits & COMMON_GIVEN or (bits & _LISTED and not bits & ORDINARY))
    )
    return frozenset({*names, *cues.TITLES, *cues.PERSON_NEXT, *cues.INTRODUCING})


def find_names(text: str) -> list[Span]:
    found = list(_spaced_names(text)) if _may_have_a_name(text) else []
    if not text.isascii() and cjk.LETTERS.search(text):
        found += cjk.find_unspaced_names(text)
    return found


def _spaced_names(text: str) -> Iterator[Span]:
    words = _words(text)
    found: set[str] = set()
    skipped: list[_NameToken] = []
    at = 0
    while at < len(words):
        word = words[at]
        end = _name_from(text, words, at) if word.initial or not word.bits & GRAMMAR else None
        if end:
            yield Span(word.start, words[end - 1].end, "PERSON")
            found.update(each.key for each in words[at:end])
        elif word.capital and word.plain:
            skipped.append(word)
        at = end or at + 1
    # After a full name has appeared, each of its parts counts as a name by itself.
    yield from (Span(word.start, word.end, "PERSON") for word in skipped if word.key in found)


def _may_have_a_name(text: str) -> bool:
    keys = _LETTERS.findall(text.lower())
    if not text.isascii():
        keys = list(map(key_of, keys))
    if not trigger_words().isdisjoint(keys):
        return True
    if text[1:].islower():
        return False
    capitalised = (_look_up(word)[1] for word in _CAPITALISED.findall(text))
    unknown = [bits for bits in capitalised if not bits & _NOT_A_WORD]
    return len(unknown) > 1 or any(unknown)


def _name_from(text: str, words: list[_NameToken], at: int) -> int | None:
    """The index after the name that starts at this word, or None if none starts here."""
    first = words[at]
    if first.bits & ORDINARY and not first.bits & _LISTED and not first.initial:
        return None
    if first.key in cues.TITLES or first.key in cues.PERSON_NEXT or first.key in cues.PARTICLES:
        return None
    cue = _cue(text, words, at)
    end = _end_of_name(words, at, cue)
    name = [word for word in words[at:end] if not word.initial and word.key not in cues.PARTICLES]
    if not name:
        return None
    if cue == _SURE and (
        first.capital or first.plain or first.initial or first.bits & COMMON_GIVEN
    ):
        return end
    after = words[end] if end < len(words) and words[end].gap == " " else None
    if after and after.key in cues.FIRMS and (after.capital or not first.capital):
        return None
    if cue == _PERSON and first.plain and (first.capital or first.bits & _LISTED):
        return end
    if (after and after.key in cues.MAYBE_BEFORE) or (
        first.bits & COMMON_GIVEN and first.plain and text.startswith("'s", first.end)
    ):
        cue = max(cue, _MAYBE)
    if len(name) > 1 and _is_common_name(name[0], name[-1]):
        return end
    if not cue and _in_a_title(words, at, after, len(name)):
        return None
    if len(name) > 1:
        has_initial = end - at > len(name)
        return end if _is_full_name(name, vouched_for=bool(cue) or has_initial) else None
    if end - at > 1:  # The name has an initial, as in "J. Smith".
        is_name = name[0].capital and name[0].plain and name[0].bits & _LISTED
        return end if is_name and words[at + 1].gap.startswith(".") else None
    return end if _is_lone_name(first, cue, words[at - 1] if at else None, after) else None


def _cue(text: str, words: list[_NameToken], at: int) -> int:
    if not at:
        return _NO_CUE
    before, word = words[at - 1], words[at]
    gap = word.gap.strip()
    if before.key in cues.TITLES and gap in ("", ".") and "\n" not in word.gap:
        is_unit = at > 1 and words[at - 2].key.isdecimal() and not before.capital
        return _NO_CUE if is_unit else _SURE
    introduced = any(each.key in cues.INTRODUCING for each in words[max(0, at - 3) : at])
    if introduced and cues.INTRODUCTION.search(text, max(0, word.start - 40), word.start):
        return _SURE
    if gap in ("", ",", ":"):
        if before.key in cues.PERSON_NEXT:
            return _PERSON
        if before.key in cues.MAYBE_NEXT:
            return _MAYBE
        if before.key in ("to", "by") and word.capital and word.plain and word.bits & COMMON_GIVEN:
            return _MAYBE
    return _NO_CUE


def _end_of_name(words: list[_NameToken], at: int, cue: int) -> int:
    """The index after the last word that can belong to the same name."""
    first, end = words[at], at + 1
    for index in range(at + 1, min(len(words), at + _MAX_WORDS)):
        word, before = words[index], words[index - 1]
        if word.gap != " " and not (before.initial and word.gap == ". "):
            break
        if word.initial or word.key in cues.PARTICLES:
            continue
        if word.bits & GRAMMAR or word.key in cues.FIRMS - {"lane"} or len(word.key) < 2:
            break
        if first.capital or first.initial:
            allowed = COMMON_FAMILY | (FAMILY | PROPER if end == at + 1 else 0)
            vouched_for = cue == _SURE or (cue and first.plain and end == at + 1)
            fits = word.capital and (word.plain or word.bits & allowed or vouched_for)
        else:
            may_be_unknown = cue >= _PERSON or first.bits & COMMON_GIVEN
            is_usual = word.bits & COMMON_FAMILY and first.plain and first.bits & COMMON_GIVEN
            fits = (is_usual and end == at + 1) or (
                word.plain and (word.bits & _LISTED or (may_be_unknown and end == at + 1))
            )
        if not fits:
            break
        end = index + 1
    return end


def _is_common_name(first: _NameToken, last: _NameToken) -> bool:
    """Whether the name is common enough to count in any context, like "John Smith"."""
    return bool(
        first.bits & COMMON_GIVEN
        and first.plain
        and (last.bits & COMMON_FAMILY or (last.bits & FAMILY and last.plain))
    )


def _in_a_title(words: list[_NameToken], at: int, after: _NameToken | None, length: int) -> bool:
    """Whether the words seem to be part of the name of a product or a place."""
    first = words[at]
    if after and first.capital:
        is_word = after.capital and not after.bits & GRAMMAR
        if is_word or (after.key[0].isdecimal() and not after.key.isdecimal()):
            return True
    if not at or first.gap != " ":
        return False
    before = words[at - 1]
    if before.key in cues.NOT_NEXT:
        return length == 1 or not (first.capital and first.bits & GIVEN)
    starts_a_sentence = at == 1 or bool(before.gap.strip(" "))
    return (
        length == 1
        and before.capital
        and not before.bits & GRAMMAR
        and (before.plain or not starts_a_sentence)
    )


def _is_full_name(name: list[_NameToken], vouched_for: bool) -> bool:
    first, last = name[0], name[-1]
    if not first.capital:
        is_given = (first.bits & GIVEN or vouched_for) and first.plain and len(first.key) > 2
        return bool(is_given and (first.bits & COMMON_GIVEN or last.bits & FAMILY))
    if not first.plain:
        if last.plain or last.bits & PROPER:
            return bool(
                first.bits & COMMON_GIVEN
                or (first.bits & GIVEN and (last.bits & _LISTED or vouched_for))
            )
        return bool(first.bits & COMMON_GIVEN and (last.bits & COMMON_FAMILY or vouched_for))
    if first.bits & GIVEN or (vouched_for and last.plain):
        return True
    return last.plain and any(word.bits & _LISTED for word in name)


def _is_lone_name(
    word: _NameToken, cue: int, before: _NameToken | None, after: _NameToken | None
) -> bool:
    if len(word.key) < 3 and not (cue and word.capital):
        return False
    if not word.capital:
        if not word.plain or not word.bits & COMMON_GIVEN:
            return False
        # In lower case, it is an id when alone and a brand before a noun: "emma mattress".
        stands_apart = not after or after.bits & GRAMMAR
        return bool(cue or (before and before.key in cues.PREPOSITIONS and stands_apart))
    in_a_sentence = before is not None and word.gap in (" ", ", ")
    if word.plain:
        usual = in_a_sentence and word.bits & COMMON_FAMILY
        return bool(word.bits & GIVEN or usual or (cue and word.bits & FAMILY))
    return bool(word.bits & COMMON_GIVEN and (cue or (in_a_sentence and not word.bits & PLACE)))


def name_in_field(value: str, kind: str) -> int:
    """The value's length if it is a name in a field of this kind, and otherwise 0."""
    if not _FIELD_VALUE.fullmatch(value) or value.lower() in _NO_VALUE:
        return 0
    if cjk.LETTERS.match(value):
        return len(value) if kind == "PERSON" or cjk.is_listed_name(value) else 0
    words = [word for word in _words(value) if not word.initial and word.key not in cues.PARTICLES]
    if not words or len(words) > _MAX_WORDS or words[-1].key in cues.FIRMS - {"lane"}:
        return 0
    if kind == "PERSON":
        # In running text, the value may be a sentence: "Last name: please use the one on file".
        is_prose = len(words) > 2 and any(w.bits & GRAMMAR and not w.capital for w in words)
        return 0 if is_prose else len(value)
    if value.islower() and len(words) == 1:
        return 0
    if not all(word.plain or word.bits & _LISTED for word in words):
        return 0
    if kind == ROLE:
        is_name = any(w.bits & COMMON_GIVEN or (w.plain and (w.bits or w.capital)) for w in words)
    else:
        is_name = len(words) > 1 and (
            any(word.plain and word.bits & GIVEN for word in words)
            or all(word.plain and word.capital for word in words)
        )
    return len(value) if is_name else 0
