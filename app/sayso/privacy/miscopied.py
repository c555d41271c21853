"""Finds placeholders that a model copied wrongly, such as `EMAIL_ADDRESS_1` or `[person 1]`."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Protocol

from sayso.privacy.vault import DECLARED, PERSON, PLACEHOLDER

_OPEN = r"[<\[{(\u00ab\u2039\u27e8\u3008\uff1c]|&lt;|&#60;|%3c|\\u003c|\\x3c"
_CLOSE = r"[>\]})\u00bb\u203a\u27e9\u3009\uff1e]|&gt;|&#62;|%3e|\\u003e|\\x3e"
_JOINER = r"(?:[\\_\s#:-]|%5f|%20){0,3}"
_WITHHELD = re.compile(rf"<{DECLARED}>|<(?:personal|untrusted) (?:str|int|float|bool)>")
"""What a model is shown for a value that has no placeholder."""


class KnownPlaceholders(Protocol):
    @property
    def types(self) -> frozenset[str]: ...

    def holds(self, placeholder: str) -> bool: ...


def miscopied(text: str, vault: KnownPlaceholders) -> Iterator[str]:
    """Each wrong copy as written. Prose such as "my email address 2 days ago" does not count."""
    yield from _WITHHELD.findall(text)
    yield from (found[0] for found in PLACEHOLDER.finditer(text) if _is_renamed(found, vault))
    rest = PLACEHOLDER.sub(lambda found: "|" if found[1] in vault.types else found[0], text)
    pattern, by_letters = _pattern(vault.types)
    for found in pattern.finditer(rest):
        written, number = found["type"], found["number"]
        kind = by_letters.get(_letters(written), "")
        exists = vault.holds(f"<{kind}_{int(number or 1)}>")
        in_brackets = found["open"] and found["close"]
        # No one writes EMAIL_ADDRESS_1 by chance, but PERSON_1 could be anyone's id.
        is_verbatim = written.isupper() and (exists or "_" in kind)
        if number:
            is_all = found[0] == text.strip()
            is_one_word = not re.search(r"\s", found[0].strip())
            is_miscopied = is_verbatim or (exists and (in_brackets or is_one_word or is_all))
        else:
            is_miscopied = exists and in_brackets and (written.isupper() or found["open"] == "<")
        if is_miscopied:
            yield found[0].strip()


def is_withheld(text: str) -> bool:
    return _WITHHELD.fullmatch(text) is not None


def _is_renamed(found: re.Match[str], vault: KnownPlaceholders) -> bool:
    """Whether it is a real placeholder with a word lost or added, such as `<EMAIL_1>`."""
    if found[1] in vault.types:
        return False
    written = {PERSON} if found[1] == "NAME" else set(found[1].split("_"))
    return any(
        (written < (words := set(kind.split("_"))) or written >= words)
        and vault.holds(found[0].replace(found[1], kind, 1))
        for kind in vault.types
    )


@lru_cache(maxsize=16)
def _pattern(types: frozenset[str]) -> tuple[re.Pattern[str], dict[str, str]]:
    names = "|".join(name.replace("_", _JOINER) for name in sorted(types, key=len, reverse=True))
    pattern = (
        rf"(?:(?P<open>{_OPEN})\s{{0,3}}|(?<![a-z0-9]))(?P<type>{names})"
        rf"(?:{_JOINER}(?P<number>[0-9]{{1,7}}))?(?![a-z0-9])(?:[\s\\]{{0,3}}(?P<close>{_CLOSE}))?"
    )
    return re.compile(pattern, re.IGNORECASE), {_letters(name): name for name in types}


def _letters(name: str) -> str:
    return re.sub(r"%..|[^A-Z0-9]", "", name.upper())
