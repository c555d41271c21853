"""Finds where a result echoes marked text from the call's arguments, or from an earlier write.

Text that a tool returns for an untrusted argument is untrusted, however it was transformed. The
rule for personal data is narrower, because an untrusted value only needs approval, while a personal
one is refused: a result is personal only where it visibly repeats a personal argument.
"""

import base64
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import unquote_plus

from sayso.contracts.messages import ResultPath
from sayso.contracts.tool import ID_FIELD, WRAPPERS, Tool
from sayso.language.values import Value, parts_of, text_of

Leaf = tuple[ResultPath, Any]

_SPACELESS = r"\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_SPACELESS}]|[^\W_{_SPACELESS}]+")
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_ID = re.compile(r"[\w.:#-]{1,64}", re.ASCII)
_FIELD_NAME = re.compile(r"[A-Za-z_][A-Za-z_]{0,39}\d?")
_MAIL_DOMAIN = re.compile(r"@[\w.-]+")
_PHRASE_LENGTH = 3
"""This many words in a row show that a text is quoted."""
_MIN_CHARACTERS = 4
"""A shorter text may occur in another by chance."""
_LONG_CHARACTERS = 7
"""A value of this length counts even inside a longer word."""
_MAX_VALUE_WORDS = 8
"""Each word of a value up to this long is a fragment of it. A longer value is prose."""


def leaves_of(data: Any, place: ResultPath = ()) -> Iterator[Leaf]:
    """Yields each key, text and number of JSON data. The place of a key ends in None."""
    if isinstance(data, dict):
        for key, item in data.items():
            yield (*place, key, None), key
            yield from leaves_of(item, (*place, key))
    elif isinstance(data, list):
        for index, item in enumerate(data):
            yield from leaves_of(item, (*place, index))
    elif not (data is None or isinstance(data, bool) or data == ""):
        yield place, data


def texts_in(value: Value, *, untrusted: bool = False, personal: bool = False) -> tuple[str, ...]:
    """Returns the keys, texts and numbers of a value that have these marks."""
    origin = value.origin
    if (untrusted and not origin.untrusted) or (personal and not origin.personal):
        return ()
    if value.depth:
        inside = (texts_in(p, untrusted=untrusted, personal=personal) for p in parts_of(value.data))
        return tuple(dict.fromkeys(text for texts in inside for text in texts))
    return () if isinstance(value.data, bool | None) or not value.known else (text_of(value),)


def is_bare(place: ResultPath, result: Any) -> bool:
    """Says whether this part of a result lies under no field that names it."""
    keys = [part for part in place if not isinstance(part, int)]
    return not keys or (keys == [place[0]] and len(result) == 1 and keys[0] in WRAPPERS)


def is_key(place: ResultPath) -> bool:
    return place[-1:] == (None,)


def looks_like_id(item: Any) -> bool:
    return bool(_ID.fullmatch(str(item)) and _NUMBER.search(str(item)))


class Quotations:
    """Finds these texts in others: a short one whole, and a longer one by any of its phrases."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._phrases: set[tuple[str, ...]] = set()
        for words in map(_words, texts):
            if len("".join(words)) >= _PHRASE_LENGTH:
                self._phrases.update(_phrases(words, min(len(words), _PHRASE_LENGTH)))
        self._sizes = set(map(len, self._phrases))

    def __bool__(self) -> bool:
        return bool(self._phrases)

    def are_in(self, text: str) -> bool:
        words = _words(text) if self._sizes else []
        return any(not self._phrases.isdisjoint(_phrases(words, size)) for size in self._sizes)


class Arguments:
    """The texts of a call's arguments that have one mark."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.texts = tuple(texts)

    @cached_property
    def _words(self) -> set[str]:
        return {word for text in self.texts for word in _words(text)}

    @cached_property
    def _letters(self) -> str:
        return "\n".join(map(_letters, self.texts))

    @cached_property
    def _numbers(self) -> set[float]:
        spelt = (each for text in self.texts for each in (text, text.replace(",", "")))
        return {float(number) for text in spelt for number in _NUMBER.findall(text)}

    @cached_property
    def _forms(self) -> set[str]:
        """Each text without case and punctuation, and in the usual encodings."""
        forms = set()
        for text in self.texts:
            encoded = base64.b64encode(raw := text.encode(errors="replace")).decode()
            forms |= {_letters(text), _letters(text)[::-1], _letters(encoded), raw.hex()}
        return {form for form in forms if len(form) >= _MIN_CHARACTERS}

    @cached_property
    def _long_forms(self) -> dict[str, list[str]]:
        """Indexes the forms by their first characters, so that many arguments are no slower."""
        forms = defaultdict(list)
        for form in self._forms:
            if len(form) >= _LONG_CHARACTERS:
                forms[form[:_LONG_CHARACTERS]].append(form)
        return forms

    @cached_property
    def _short_values(self) -> dict[str, list[set[str]]]:
        """Maps each word to the short values that contain it, each as a set of words."""
        values = defaultdict(list)
        for words in (set(_words(_MAIL_DOMAIN.sub("", text))) for text in self.texts):
            for word in words if len(words) <= _MAX_VALUE_WORDS else ():
                values[word].append(words)
        return values

    def _are_whole_in(self, words: set[str], letters: str) -> bool:
        # A short form counts only as a word: "Anna" is not in "Savannah".
        return not self._forms.isdisjoint(words) or any(
            letters.startswith(form, start)
            for start in range(len(letters) - _LONG_CHARACTERS + 1)
            for form in self._long_forms.get(letters[start : start + _LONG_CHARACTERS], ())
        )

    @cached_property
    def has_a_number(self) -> bool:
        return any(_NUMBER.fullmatch(text.removeprefix("-")) for text in self.texts)

    def hold_number(self, number: float) -> bool:
        return abs(number) in self._numbers

    def may_have_made(self, token: str) -> bool:
        """Says whether an id or a key may have been taken from the arguments."""
        words, letters = set(_words(token)), _letters(token)
        shared = words & self._words
        return (
            shared == words
            or sum(word.isalpha() and len(word) >= _PHRASE_LENGTH for word in shared) > 1
            or (len(letters) >= _MIN_CHARACTERS and letters in self._letters)
            or self._are_whole_in(words, letters)
        )

    def are_spelt_by(self, text: str) -> bool:
        return bool(self.texts) and _letters(text) in self._forms

    def are_repeated_in(self, text: str) -> bool:
        """Finds an argument whole in any form, most of one, or a text that is a part of one."""
        if not self.texts:
            return False
        text = unquote_plus(text)
        words, letters = set(_words(text)), _letters(text)
        if self.are_spelt_by(text) or self._are_whole_in(words, letters):
            return True
        if text.isdigit() and len(text) >= _MIN_CHARACTERS and text in self._letters:
            return True
        return len(letters) >= _PHRASE_LENGTH and any(
            words <= value
            or 2 * len("".join(words & value)) > len("".join(value)) >= _PHRASE_LENGTH
            for word in words
            for value in self._short_values.get(word, ())
        )


@dataclass(frozen=True)
class Written:
    """The marked texts that some earlier writes were given. It indexes them once."""

    untrusted: tuple[str, ...]
    personal: tuple[str, ...]
    writes: int = 1

    def __add__(self, other: "Written") -> "Written":
        texts = self.untrusted + other.untrusted, self.personal + other.personal
        return Written(*texts, self.writes + other.writes)

    @cached_property
    def quotations(self) -> Quotations:
        return Quotations(self.untrusted)

    @cached_property
    def _values(self) -> tuple[Arguments, Quotations]:
        short = (text for text in self.personal if 1 < len(_words(text)) <= _MAX_VALUE_WORDS)
        return Arguments(self.personal), Quotations(short)

    def has_personal_data_of(self, text: str) -> bool:
        values, quotations = self._values
        return quotations.are_in(text) or values.are_spelt_by(text)


class Echoes:
    """Finds the echoes in one result. `id_fields` are fields that contracts show to hold ids."""

    def __init__(self, tool: Tool, result: Any, id_fields: frozenset[str]) -> None:
        self._tool, self._result = tool, result
        trusted = tool.contract.trusted
        self._id_fields = id_fields.union(() if isinstance(trusted, bool) else trusted)

    def untrusted(
        self, leaves: list[Leaf], args: Value, written: Sequence[Written]
    ) -> Iterator[ResultPath]:
        sent = Arguments(texts_in(args, untrusted=True))
        quoted = [each.quotations for each in written if each.quotations]
        own = set(texts_in(args)).difference(sent.texts)
        for place, item in leaves if sent.texts or quoted else ():
            if not isinstance(item, str):
                may_be_computed = sent.has_a_number and not self._tool.is_write
                is_echo = (may_be_computed and is_bare(place, self._result)) or sent.hold_number(
                    item
                )
            elif self._is_id(place, item) or (is_key(place) and _FIELD_NAME.fullmatch(item)):
                is_echo = bool(sent.texts) and sent.may_have_made(item)
            else:
                is_echo = bool(sent.texts) and item not in own
                is_echo = is_echo or any(each.are_in(item) for each in quoted)
            if is_echo:
                yield place

    def personal(
        self, leaves: list[Leaf], args: Value, written: Sequence[Written]
    ) -> Iterator[ResultPath]:
        sent = Arguments(texts_in(args, personal=True))
        stored = [each for each in written if each.personal]
        for place, item in leaves if sent.texts or stored else ():
            is_field = is_key(place) and _FIELD_NAME.fullmatch(item)
            if not isinstance(item, str) or is_field or self._is_id(place, item):
                is_echo = sent.are_spelt_by(str(item))
            else:
                is_echo = sent.are_repeated_in(item)
                is_echo = is_echo or any(each.has_personal_data_of(item) for each in stored)
            if is_echo:
                yield place

    def _is_id(self, place: ResultPath, text: str) -> bool:
        if is_key(place) or is_bare(place, self._result):
            return looks_like_id(text)
        field = next(part for part in reversed(place) if isinstance(part, str))
        return bool(_ID.fullmatch(text) and (field in self._id_fields or ID_FIELD.search(field)))


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _letters(text: str) -> str:
    return "".join(_words(text))


def _phrases(words: list[str], size: int) -> Iterator[tuple[str, ...]]:
    return zip(*(words[start:] for start in range(size)), strict=False)
