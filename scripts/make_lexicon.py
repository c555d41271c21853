"""Write the word list that names are found with.

Usage: uv run --with faker==40.83.0 --with mimesis==22.2.0 scripts/make_lexicon.py DICT_DIR

DICT_DIR holds `american-english` and `british-english`, from Debian's wamerican and wbritish
2020.12.07. The NOTICE beside the list credits each source.
"""

import gzip
import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from importlib import import_module
from importlib.resources import files
from pathlib import Path
from pkgutil import iter_modules

from faker.providers import geo, person
from faker.providers.date_time import Provider as Dates
from spacy.util import get_lang_class

from sayso.privacy.detection.cue_words import word_set
from sayso.privacy.detection.names import lexicon as bits
from sayso.privacy.detection.names.cjk import LETTERS
from sayso.privacy.detection.names.lexicon import key_of

LANGUAGES_OF_A_COMMON_NAME = 5
OTHER_LANGUAGES = ("de", "es", "fr", "it", "nl", "pt", "sv", "da", "pl", "ru")

# These lists are model-labelled.
MOSTLY_NAMES = word_set("""billy bob bobby bonnie brad carol colleen harry hector jimmy john josh
    lee maria martin mike peter rick roger sally terry tom tony warren smith""")
OTHER_MEANINGS = word_set("""alexa siri cortana claude gemini nike adidas puma reebok levi levis
    lego sony asus acer dell lenovo nokia tesla mercedes audi toyota honda kia skoda ikea zara aldi
    lidl visa venmo paypal uber lyft bosch miele nivea dior chanel gucci prada fila jira asana
    trello figma java kafka redis django linux ubuntu oreo nutella pepsi fanta roku hulu nikon leica
    xiaomi santa thai terra coco edison""")
CALENDAR = word_set("""monday tuesday wednesday thursday friday saturday sunday january february
    march july september october november december mon tue wed thu fri sat feb apr aug sep sept oct
    nov dec ok okay pls plz thx asap im""")
WORDS_AND_NAMES = word_set("jean vera christian una bitte")
MONTHS_AND_NAMES = word_set("april may june august jan mar jun jul")
GRAMMAR_AND_NAMES = {"will", "may", "bill"}


def words_in(data: object) -> Iterator[str]:
    if isinstance(data, str):
        words = data.replace("-", " ").split()
        yield from (key_of(word) for word in words if len(word) > 1 or LETTERS.match(word))
    elif isinstance(data, dict):
        yield from words_in(list(data.values()))
    elif isinstance(data, list):
        for item in data:
            yield from words_in(item)


def mimesis(locale: str, file: str) -> dict:
    return json.loads((files("mimesis") / "datasets" / locale / file).read_text("utf-8"))


def faker(locale: str, kind: str) -> list[str]:
    provider = import_module(f"{person.__name__}.{locale}").Provider
    lists = (getattr(provider, name) for name in dir(provider) if kind in name)
    return [name for each in lists if isinstance(each, list | tuple | dict) for name in each]


def names(in_faker: str, in_mimesis: str) -> Counter[str]:
    """Each name, with the number of languages that have it."""
    by_language = defaultdict(set)
    for locale in iter_modules(person.__path__):
        by_language[locale.name[:2]].update(words_in(faker(locale.name, in_faker)))
    for folder in (files("mimesis") / "datasets").iterdir():
        if (folder / "person.json").is_file():
            listed = mimesis(folder.name, "person.json").get(in_mimesis)
            by_language[folder.name[:2]].update(words_in(listed))
    return Counter(name for each in by_language.values() for name in each)


def places() -> set[str]:
    address = mimesis("en", "address.json")
    listed = [
        *(address["country"]["name"] + address["state"]["name"] + address["continent"]),
        *(place[2] for place in geo.Provider.land_coords),
        *(country.capital for country in Dates.countries),
        *(zone.split("/")[-1] for country in Dates.countries for zone in country.timezones),
    ]
    return {key_of(place) for place in listed}


def main(dictionaries: Path) -> None:
    english = {
        word
        for name in ("american-english", "british-english")
        for word in (dictionaries / name).read_text("utf-8").split()
    }
    given, family = names("first_", "names"), names("last_", "surnames")
    usual_given, usual_family = (
        set(words_in(faker("en_US", kind) + faker("en_GB", kind))) for kind in ("first_", "last_")
    )
    words = {key_of(word) for word in english if word.islower()}
    widespread = {name for name, count in given.items() if count >= LANGUAGES_OF_A_COMMON_NAME}
    common_given = usual_given | (widespread - words)
    foreign = {
        key_of(w) for code in OTHER_LANGUAGES for w in get_lang_class(code).Defaults.stop_words
    }
    other_proper_nouns = set(map(key_of, english)) - given.keys() - family.keys()
    ordinary = {*words, *WORDS_AND_NAMES} | places() | other_proper_nouns | (foreign - common_given)
    grammar = {*get_lang_class("en").Defaults.stop_words, *CALENDAR} - GRAMMAR_AND_NAMES
    sets = {
        bits.GIVEN: given,
        bits.FAMILY: family,
        bits.COMMON_GIVEN: common_given - {*OTHER_MEANINGS, *MONTHS_AND_NAMES},
        bits.COMMON_FAMILY: usual_family,
        bits.ORDINARY: ordinary.difference(MOSTLY_NAMES).union(OTHER_MEANINGS, MONTHS_AND_NAMES),
        bits.GRAMMAR: grammar,
        bits.PROPER: other_proper_nouns - places() - words,
        bits.PLACE: places(),
    }
    sums = Counter[str]()
    for bit, members in sets.items():
        sums.update({word: bit for word in members if not set(word) & set(" .,()\"'")})
    lines = defaultdict(list)
    for word in sorted(sums):
        lines[sums[word]].append(word)
    text = "".join(f"{number} {' '.join(lines[number])}\n" for number in sorted(lines))
    Path(bits.__file__).with_name(bits.FILE).write_bytes(gzip.compress(text.encode(), mtime=0))
    print(f"{len(given):,} given names, {len(family):,} family names, {len(sums):,} words in all")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
