"""What is known about single words. `scripts/make_lexicon.py` writes the list; see NOTICE."""

import gzip
import unicodedata
from functools import cache
from importlib.resources import files

FILE = "lexicon.txt.gz"

# Bits. Plain integers, because a Flag's operators would cost more than the rest of the search.
GIVEN = 1
FAMILY = 2
COMMON_GIVEN = 4
COMMON_FAMILY = 8
ORDINARY = 16
"""It also means something else: an English word, a place, a brand."""
GRAMMAR = 32
"""Never taken for a name: "the", "und", "Monday"."""
PROPER = 64
"""Its other meaning is a proper noun, which may well be someone's family name too."""
PLACE = 128


def key_of(word: str) -> str:
    """In lower case and without accents, which people often leave out."""
    if word.isascii():
        return word.lower()
    parts = unicodedata.normalize("NFKD", word.lower())
    plain = "".join(part for part in parts if not "\u0300" <= part <= "\u036f" and part != "\u02bc")
    return unicodedata.normalize("NFC", plain)


@cache
def lexicon() -> dict[str, int]:
    """Each word's bits. A line of the file has a sum of bits, and then the words that have it."""
    bits: dict[str, int] = {}
    for line in gzip.decompress((files(__package__) / FILE).read_bytes()).decode().splitlines():
        number, *words = line.split(" ")
        bits |= dict.fromkeys(words, int(number))
    return bits
