"""The marks that a result takes over from the call's arguments, and from what was written before.

Text that a tool gives for an untrusted argument is untrusted, however it was transformed. An
untrusted value costs an approval, but a personal one is refused, so a result is personal only
where it can be seen to repeat a personal argument.
"""

import base64
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any
from urllib.parse import unquote_plus

from sayso.contracts.messages import Place
from sayso.contracts.tool import ID_FIELD, WRAPPERS, Tool
from sayso.language.values import Value, parts_of, text_of

Leaf = tuple[Place, Any]

_SPACELESS = r"\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_SPACELESS}]|[^\W_{_SPACELESS}]+")
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_ID = re.compile(r"[\w.:#-]{1,64}", re.ASCII)
_FIELD_NAME = re.compile(r"[A-Za-z_][A-Za-z_]{0,39}\d?")
_MAIL_DOMAIN = re.compile(r"@[\w.-]+")
_PHRASE = 3
"""Words in a row that show a text to be quoted."""
_SHORTEST = 4
"""Characters below which one text may be found in another by chance."""
_LONG = 7
"""Characters from which a value counts even inside a longer word."""
_SHORT_VALUE = 8
"""In words. Each word of such a value is a piece of it. Those of prose say nothing alone."""


def leaves_of(data: Any, place: Place = ()) -> Iterator[Leaf]:
    """Each key, text and number of JSON data."""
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
    """The keys, texts and numbers of a value that have these marks."""
    origin = value.origin
    if (untrusted and not origin.untrusted) or (personal and not origin.personal):
        return ()
    if value.depth:
        inside = (texts_in(p, untrusted=untrusted, personal=personal) for p in parts_of(value.data))
        return tuple(dict.fromkeys(text for texts in inside for text in texts))
    return () if isinstance(value.data, bool | None) or not value.known else (text_of(value),)


def is_bare(place: Place, result: Any) -> bool:
    """Whether this part of a result stands under no field that says what it is."""
    keys = [part for part in place if not isinstance(part, int)]
    return not keys or (keys == [place[0]] and len(result) == 1 and keys[0] in WRAPPERS)


def looks_like_id(item: Any) -> bool:
    return bool(_ID.fullmatch(str(item)) and _NUMBER.search(str(item)))


class Quotations:
    """Finds texts again in others: a short one whole, and a longer one by any phrase of it."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._phrases: set[tuple[str, ...]] = set()
        for words in map(_words, texts):
            if len("".join(words)) >= _PHRASE:
                self._phrases.update(_phrases(words, min(len(words), _PHRASE)))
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
        return {form for form in forms if len(form) >= _SHORTEST}

    @cached_property
    def _long_forms(self) -> dict[str, list[str]]:
        """By their first characters, so that many arguments cost no more than one."""
        forms = defaultdict(list)
        for form in self._forms:
            if len(form) >= _LONG:
                forms[form[:_LONG]].append(form)
        return forms

    @cached_property
    def _short_values(self) -> dict[str, list[set[str]]]:
        """The words of each, under each of those words."""
        values = defaultdict(list)
        for words in (set(_words(_MAIL_DOMAIN.sub("", text))) for text in self.texts):
            for word in words if len(words) <= _SHORT_VALUE else ():
                values[word].append(words)
        return values

    def _are_whole_in(self, words: set[str], letters: str) -> bool:
        # A short form counts only as a word: "Anna" is not in "Savannah".
        return not self._forms.isdisjoint(words) or any(
            letters.startswith(form, start)
            for start in range(len(letters) - _LONG + 1)
            for form in self._long_forms.get(letters[start : start + _LONG], ())
        )

    @cached_property
    def has_a_number(self) -> bool:
        return any(_NUMBER.fullmatch(text.removeprefix("-")) for text in self.texts)

    def hold_number(self, number: float) -> bool:
        return abs(number) in self._numbers

    def may_have_made(self, token: str) -> bool:
        """Whether an id or a key may have been taken from them."""
        words, letters = set(_words(token)), _letters(token)
        shared = words & self._words
        return (
            shared == words
            or sum(word.isalpha() and len(word) >= _PHRASE for word in shared) > 1
            or (len(letters) >= _SHORTEST and letters in self._letters)
            or self._are_whole_in(words, letters)
        )

    def are_spelt_by(self, text: str) -> bool:
        return bool(self.texts) and _letters(text) in self._forms

    def are_repeated_in(self, text: str) -> bool:
        """Whole in any form, for the most part, or as a piece and nothing else."""
        if not self.texts:
            return False
        text = unquote_plus(text)
        words, letters = set(_words(text)), _letters(text)
        if self.are_spelt_by(text) or self._are_whole_in(words, letters):
            return True
        if text.isdigit() and len(text) >= _SHORTEST and text in self._letters:
            return True
        return len(letters) >= _PHRASE and any(
            words <= value or 2 * len("".join(words & value)) > len("".join(value)) >= _PHRASE
            for word in words
            for value in self._short_values.get(word, ())
        )


class Echoes:
    """What one result takes over. `id_fields` are names that contracts show to be those of ids."""

    def __init__(self, tool: Tool, result: Any, id_fields: frozenset[str]) -> None:
        self._tool, self._result = tool, result
        trusted = tool.contract.trusted
        self._id_fields = id_fields.union(() if isinstance(trusted, bool) else trusted)

    def untrusted(self, leaves: list[Leaf], args: Value, stored: Iterable[str]) -> Iterator[Place]:
        sent, written = Arguments(texts_in(args, untrusted=True)), Quotations(stored)
        own = set(texts_in(args)).difference(sent.texts)
        for place, item in leaves if sent.texts or written else ():
            if not isinstance(item, str):
                computed = sent.has_a_number and not self._tool.is_write and self._is_bare(place)
                is_echo = computed or sent.hold_number(item)
            elif self._is_id(place, item) or (
                place[-1:] == (None,) and _FIELD_NAME.fullmatch(item)
            ):
                is_echo = bool(sent.texts) and sent.may_have_made(item)
            else:
                is_echo = (bool(sent.texts) and item not in own) or written.are_in(item)
            if is_echo:
                yield place

    def personal(self, leaves: list[Leaf], args: Value, stored: Iterable[str]) -> Iterator[Place]:
        sent, written = Arguments(texts_in(args, personal=True)), Arguments(stored)
        quoted = Quotations(text for text in written.texts if 1 < len(_words(text)) <= _SHORT_VALUE)
        for place, item in leaves if sent.texts or written.texts else ():
            is_field = place[-1:] == (None,) and _FIELD_NAME.fullmatch(item)
            if not isinstance(item, str) or is_field or self._is_id(place, item):
                is_echo = sent.are_spelt_by(str(item))
            else:
                is_echo = (
                    sent.are_repeated_in(item) or quoted.are_in(item) or written.are_spelt_by(item)
                )
            if is_echo:
                yield place

    def _is_bare(self, place: Place) -> bool:
        return is_bare(place, self._result)

    def _is_id(self, place: Place, text: str) -> bool:
        if place[-1:] == (None,) or self._is_bare(place):
            return looks_like_id(text)
        field = next(part for part in reversed(place) if isinstance(part, str))
        return bool(_ID.fullmatch(text) and (field in self._id_fields or ID_FIELD.search(field)))


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _letters(text: str) -> str:
    return "".join(_words(text))


def _phrases(words: list[str], size: int) -> Iterator[tuple[str, ...]]:
    return zip(*(words[start:] for start in range(size)), strict=False)
