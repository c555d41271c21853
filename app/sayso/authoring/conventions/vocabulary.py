"""The words from which tools' names and paths are usually made."""

import re
from functools import lru_cache

from sayso.planning.prompts.type_signatures import words


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


READ_VERBS = word_set(
    "browse count describe find get inspect list lookup look peek preview query read retrieve "
    "search show view fetch"
)
CHANGE_VERBS = word_set(
    "activate add append apply approve assign cancel clear consume create deactivate delete "
    "dequeue destroy disable download edit enable erase execute increment insert install kill "
    "modify overwrite publish purge register reject remove rename replace reset restart restore "
    "revoke save send submit subscribe terminate toggle uninstall unsubscribe update upload upsert "
    "write"
)
WRITE_VERBS = CHANGE_VERBS | word_set(
    "archive book build buy call change click clone close commit copy deploy drop exec export "
    "fill generate import init invite launch lock make mark merge move navigate open pay place pop "
    "post press pull push put record refresh refund reply run schedule sell set share start stop "
    "store switch sync take transfer trigger"
)
"""The verbs added here can also be nouns, as in `get_commit`."""

CREATING = word_set("add book create insert new place register schedule")
DELETING = word_set("cancel clear delete destroy drop erase purge remove revoke")
EDITING = word_set("change edit modify patch rename replace set update upsert write")

PROSE = word_set("bio body comment content description message note subject summary text title")
"""The names of fields that hold free text."""

_PAIRS = (
    ("enable", "disable"),
    ("activate", "deactivate"),
    ("start", "stop"),
    ("open", "close"),
    ("reopen", "close"),
    ("pause", "resume"),
    ("archive", "restore"),
    ("grant", "revoke"),
    ("attach", "detach"),
)
_FILLERS = word_set("a all an api by for from in of or params the to v with")


def opposite_words(word: str) -> list[str]:
    """`disable` for `enable`, `unlock` for `lock`, and the other way round."""
    paired = [pair[1 - pair.index(word)] for pair in _PAIRS if word in pair]
    return [*paired, word[2:] if word.startswith("un") else f"un{word}"]


def singular(word: str) -> str:
    return re.sub(
        r"(?<=ss|ch|sh)es$|(?<=x)es$|(?<=tus)es$|(?<![su])s$",
        "",
        re.sub("lves$", "lf", re.sub("ies$", "y", word)),
    )


def stem(word: str) -> str:
    """One form for `pin`, `pins` and `pinned`. It need not be a word."""
    return re.sub(r"(?<=...)(ed|ing|e)$", "", re.sub(r"(.)\1(?=ed$|ing$)", r"\1", singular(word)))


def nouns(name: str) -> frozenset[str]:
    """What a tool's name is about: the stems of its words, less its verb."""
    found = [word for word in words(name) if word not in _FILLERS]
    verbs = READ_VERBS | WRITE_VERBS | CREATING | EDITING
    if verb := next((word for word in found if word in verbs), None):
        found.remove(verb)
    return frozenset(map(stem, found))


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """One form for `page_name`, `pageName` and `pagename`."""
    return re.sub(r"[\W_]", "", name).lower()
