"""Finds the fragments that a plan cuts from a personal value, such as a first name."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from sayso.language.values import Value, parts_of, text_of
from sayso.privacy.vault import CARD, DECLARED, PERSON, PLACEHOLDER, Secret, Vault

MAX_VALUE_WORDS = 8
"""A longer value is prose, whose single words identify nobody."""
_MIN_LENGTH = 3
_WORD = re.compile(rf"{PLACEHOLDER.pattern}|\w{{{_MIN_LENGTH},}}")
_COMMON = re.compile(
    "all|and|any|are|ask|but|can|day|did|end|ever|for|get|had|has|her|here|him|his|how|its|let"
    "|man|may|new|nor|not|now|off|old|one|order|our|out|over|own|pay|per|see|set|she|ten|the|too"
    "|two|use|was|way|who|will|with|yes|yet|you"
)
"""Words that are inside names by chance, as "for" is in Oxford."""
_MAX_CANDIDATES = 1000


def fragments_in(vault: Vault, *values: Value | None) -> tuple[Secret, ...]:
    """Returns the extra secrets that the vault needs to mask these values."""
    finder = FragmentFinder(vault)
    found = (each for value in values if value is not None for each in finder.within(value))
    return tuple(Secret(type=DECLARED, value=each) for each in dict.fromkeys(found))


class FragmentFinder:
    """Looks only in values that are marked personal. Elsewhere, the same word is harmless."""

    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._cache: dict[str, bool] = {}

    def masked(self, value: Value) -> str | None:
        """Returns None if the value was made from personal data in a way that cannot be traced."""
        text: str = self._vault.mask(text_of(value))
        if not PLACEHOLDER.search(text):
            return None
        # In a third party's prose, "support" was not cut from the support@shop.com beside it.
        beside = self._vault.found_in([text_of(value)]) if value.origin.untrusted else ()
        found = (each for each in beside if each.type not in (DECLARED, PERSON))
        its_own = {word.casefold() for word in _words(found)}

        def replacement(word: re.Match[str]) -> str:
            folded = word[0].casefold()
            is_prose = value.origin.untrusted and (folded in its_own or _COMMON.fullmatch(folded))
            return f"<{DECLARED}>" if not is_prose and self._is_fragment(word[0]) else word[0]

        return _WORD.sub(replacement, text)

    def within(self, value: Value) -> Iterator[str]:
        if not (value.origin.personal and value.known):
            return
        if value.depth:
            yield from (each for part in parts_of(value.data) for each in self.within(part))
        elif not isinstance(value.data, bool | None):
            text = self._vault.mask(text_of(value))
            words = (word[0] for word in _WORD.finditer(text) if self._is_fragment(word[0]))
            pieces = words if PLACEHOLDER.search(text) else text.splitlines()
            yield from (each for each in pieces if each.strip())

    def _is_fragment(self, word: str) -> bool:
        if word[0] == "<":
            return False
        if word not in self._cache:
            self._cache[word] = word.casefold() in self._whole_words or self._is_part(word)
        return self._cache[word]

    def _is_part(self, word: str) -> bool:
        """Finds part of a word, such as `name[:3]` or a phone number's last digits."""
        if _COMMON.fullmatch(word):
            return False
        folded = word.casefold()
        candidates = min((self._by_trigram.get(each, ()) for each in _trigrams(folded)), key=len)
        return any(folded in each for each in candidates[:_MAX_CANDIDATES])

    @cached_property
    def _whole_words(self) -> set[str]:
        held = (each for each in self._vault.secrets if each.reach and each.type != CARD)
        return {word.casefold() for word in _words(held)}

    @cached_property
    def _by_trigram(self) -> dict[str, list[str]]:
        found = defaultdict[str, list[str]](list)
        for word in self._whole_words:
            for trigram in _trigrams(word[:64]):
                found[trigram].append(word)
        return found


def _words(secrets: Iterable[Secret]) -> Iterator[str]:
    values = (re.findall(r"\w+", each.value) for each in secrets)
    return (word for words in values if len(words) <= MAX_VALUE_WORDS for word in words)


def _trigrams(word: str) -> Iterator[str]:
    return (word[at : at + _MIN_LENGTH] for at in range(len(word) - _MIN_LENGTH + 1))
