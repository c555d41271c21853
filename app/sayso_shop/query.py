"""Turns a shopper's query into expressions for the text index, the best tier first."""

import json
import re
import sqlite3
from collections.abc import Iterator
from string import ascii_lowercase
from typing import Literal

from sayso_shop.words import phrases, stem, words

Tier = Literal["name", "description", "partial"]

MAX_TERMS = 32
_RANKING_TERMS = 6
_POLITE_CAN = re.compile(r"\bcan (?=you\b|i\b|we\b)", re.IGNORECASE)  # Not "watering can".
# Negations are not stop words: "not leather" must never be a full match for leather.
_STOP_WORDS = frozenset(
    words(
        "a an the some any and or of for with in on at to from by as that which this these those "
        "i I'm I'd me my we our you your it its is are am be do does have has would could should "
        "will want need like looking look find search show get buy please something also"
    )
)


def best_match(db: sqlite3.Connection, query: str, scope: str | None) -> tuple[Tier, str] | None:
    """The best tier with a match within the index expression `scope`, and its expression."""
    for tier, conditions in _candidates(db, query):
        expression = " AND ".join(filter(None, [*conditions, scope]))
        if _exists(db, expression):
            return tier, expression
    return None


def _candidates(db: sqlite3.Connection, query: str) -> Iterator[tuple[Tier, list[str]]]:
    typed = _significant_words(query)
    found = [_look_up(db, word) for word in typed[:MAX_TERMS]]
    frequency = dict(filter(None, found))
    if not frequency:
        return
    thing = next((t for t in frequency if _exists(db, _having("thing", t))), None)
    preferences = [[_having("thing", thing)], []] if thing else [[]]

    if len(typed) <= MAX_TERMS and all(found):
        for is_thing in preferences:
            yield "name", [*is_thing, *(_having("name", t) for t in frequency)]
        for is_thing in preferences:
            yield "description", [*is_thing, *(_having("name description", t) for t in frequency)]

    # Rank by the rarest words, which are the most selective and the cheapest to rank by.
    rarest = sorted(frequency, key=frequency.__getitem__)[:_RANKING_TERMS]
    if thing:
        yield "partial", [_having("thing", thing), _having("name description", thing, *rarest)]
        yield "partial", [_having("name", thing)]
    yield "partial", [_having("name", *rarest)]
    yield "partial", [_having("name description", *rarest)]


def _significant_words(query: str) -> list[str]:
    """The query's words, starting with the one most likely to name the product.

    That word ends the first phrase: "lamp" in "a table lamp for my sofa".
    """
    typed = [w for phrase in phrases(_POLITE_CAN.sub("", query)) for w in reversed(words(phrase))]
    return list(dict.fromkeys([word for word in typed if word not in _STOP_WORDS] or typed))


def _look_up(db: sqlite3.Connection, word: str) -> tuple[str, int] | None:
    """The catalogue's term for a word, and how many products use it."""
    if known := _most_common(db, [word]):
        return known
    if not word.isalpha() or not 4 <= len(word) <= 24:
        return None
    if corrected := _most_common(db, list(_corrections(word))):
        return corrected
    for cut in range(1, len(word) - 2):  # Try it as two words, as for "tshirt".
        term = f"{stem(word[:cut])} {stem(word[cut:])}"
        if _exists(db, _having("name", term)):
            return term, 1
    return None


def _corrections(word: str) -> Iterator[str]:
    """The words that are one typing mistake away.

    The first letter is kept, since it is seldom mistyped. In a word of four letters, no letter is
    replaced or removed: someone who asks for a boat wants neither a coat nor a boot.
    """
    for cut in range(1, len(word) + 1):
        start, rest = word[:cut], word[cut:]
        yield start + rest[1:2] + rest[:1] + rest[2:]
        yield from (start + letter + rest for letter in ascii_lowercase)
        if len(word) > 4:
            yield from (start + letter + rest[1:] for letter in ("", *ascii_lowercase))


def _most_common(db: sqlite3.Connection, spellings: list[str]) -> tuple[str, int] | None:
    row = db.execute(
        "SELECT term, products FROM vocabulary WHERE term IN (SELECT value FROM json_each(?))"
        " ORDER BY products DESC, term LIMIT 1",
        [json.dumps([stem(spelling) for spelling in spellings])],
    ).fetchone()
    return (row["term"], row["products"]) if row else None


def _having(columns: str, *any_of: str) -> str:
    # Terms hold only letters, digits and spaces, so nothing in them can end the quotes.
    return "{" + columns + "}: (" + " OR ".join(f'"{t}"' for t in dict.fromkeys(any_of)) + ")"


def _exists(db: sqlite3.Connection, expression: str) -> bool:
    return bool(db.execute("SELECT 1 FROM product_index(?) LIMIT 1", [expression]).fetchone())
