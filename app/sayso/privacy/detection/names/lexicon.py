"""The lexicon of names and ordinary words. `scripts/make_lexicon.py` writes it; see NOTICE."""

import gzip
import unicodedata
from functools import cache
from importlib.resources import files

FILE = "lexicon.txt.gz"

# These bits are plain integers: `enum.Flag` operators would cost more than the whole search.
GIVEN = 1
FAMILY = 2
COMMON_GIVEN = 4
COMMON_FAMILY = 8
ORDINARY = 16
"""The word also has another meaning: an English word, a place or a brand."""
GRAMMAR = 32
"""The word is never a name: "the", "und", "Monday"."""
PROPER = 64
"""The word's other meaning is a proper noun, which may be a family name too."""
PLACE = 128


def key_of(word: str) -> str:
    """The word in lower case and without accents, which people often leave out."""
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
