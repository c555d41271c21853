"""Finds street addresses: a street with a number, and any unit, town and postcode after it.

"2 External Hard Drive" has the same form, so each match gets a score. The kind of street, the words
before it and the parts after it must add up to `_MIN_SCORE`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from sayso.privacy.detection.cue_words import precedes, word_set
from sayso.privacy.detection.spans import Span

_MIN_SCORE = 3
_MAX_NAME_WORDS = 5
_MAX_PARTS = 10

# As in "12 Mill Lane". Each word has a weight: "drive" or "court" may also be a product.
AFTER_NAME = {
    **dict.fromkeys(word_set("avenue ave boulevard blvd lane ln rd parkway pkwy mews turnpike"), 3),
    **dict.fromkeys(word_set("street st str road highway hwy crescent terrace plaza broadway"), 2),
    **dict.fromkeys(
        word_set("""drive dr way court ct place pl close square sq circle cir trail grove gardens
        row walk hill park green loop alley quay wharf parade rise view heights ridge creek crossing
        pike esplanade gate vale meadow meadows bend cove path"""),
        1,
    ),
}
# "31 rue de Rivoli", "Calle Mayor 5"
BEFORE_NAME = {
    **dict.fromkeys(
        word_set("""rue rua rúa calle avenida avda carrer carrera paseo viale piazza piazzale vicolo
        travessa estrada praça alameda ul ulica aleja strada jalan chemin impasse allée quai trg
        avenue boulevard λεωφόρος οδός ул улица"""),
        2,
    ),
    **dict.fromkeys(word_set("via corso largo plaza place route camino av bd"), 0),
}
# "Hauptstraße 5", "Berliner Str. 74", "Rákóczi út 13"
ENDINGS = word_set("""straße strasse gasse weg platz allee damm ufer straat laan gracht plein kade
    gatan gata vägen veien vegen vej gade katu kuja ntie vegur braut stræti""")
BEFORE_NUMBER = word_set("str u út útja utca tér tee ulice cesta gate plass caddesi sokak")

UNITS = word_set("apt apartment suite ste unit flat floor fl room building bldg")
# Lower-case words that may stand inside a capitalised name.
PARTICLES = word_set(
    "de del della delle dei di da do dos das du des la le les van von der den am upon"
)

# Grammar, chat verbs, units and labels, which are never the name of a street or a town.
NOT_NAMES = word_set("""
    a an the and or but nor so if as at by for from in into of off on onto out over per to with
    without than then that this these those there here is are was were be been am has have had
    does did can could will would should must not no yes i i'm i'd i'll me my we us our you
    your he his she her it its it's they them their who what when where which why how also too
    only just more less each every all any some other same instead again because after before
    please pls thanks thank thx ok okay asap now today tomorrow tonight next last
    add apply ask buy call cancel change charge check checkout confirm contact deliver email find
    get give leave let list make meet pay phone put remove send set ship show tell text update use
    using want need fax tel mobile attn address
    monday tuesday wednesday thursday friday saturday sunday january february march april june july
    august september october november december
    x inch inches cm mm km ft feet oz ounce ounces lb lbs pound pounds kg ml gb tb mb usb ssd pack
    packs piece pieces pcs pair pairs count percent dollar dollars cents usd eur gbp euros second
    seconds minute minutes min hour hours day days week weeks month months year years mile miles
    hard flash disk thumb wheel speed size item items order orders invoice id sku model version page
    step chapter total price quantity qty rating stock number line""")

_LETTERS = r"[^\W\d_]{1,40}+(?:['-][^\W\d_]{1,40}+){0,3}+"
_WORD = rf"(?:{_LETTERS}|\d{{1,3}}(?i:st|nd|rd|th))(?![\w@])"
_HOUSE = r"\d{1,6}+[A-Za-z]?(?:[/-]\d{1,4}[A-Za-z]?)?(?![\w%]|[.:/-]\d|,\d{3}|-\w)"
_UNIT = (
    rf"(?i:(?:{'|'.join(sorted(UNITS))})\b\.? ?#?|#)"
    r"(?:[A-Za-z]?\d{1,5}[A-Za-z]?|[A-Z])\b|\d{1,3}(?i:st|nd|rd|th) (?i:floor)"
)
_POSTCODE = r"""(?: (?i: [a-z]{1,2}\d[a-z\d]?\ ?\d[a-z]{2} | [a-z]\d[a-z]\ ?\d[a-z]\d ) # UK, Canada
    | \d{4}\ ?[A-Z]{2} | \d{5}-\d{3,4} | \d{4}-\d{3} | \d\d-\d{3} | \d{3}\ \d\d | \d{4,6}
    ) (?![\w%]|[.:/-]\d)"""

_NUMBER = re.compile(rf"(?=\d)(?<![\w$€£¥#])(?<!\w-)(?<!\d[.,:/]){_HOUSE}")
_NEXT_WORD = re.compile(rf"(?:,|(?<![^\W\d_]{{4}})\.)? {{1,2}}({_WORD})")
# This runs on reversed text. As above, only a short word may end in a dot, like "St." or "ul.".
_LAST_WORD = re.compile(rf" {{1,2}}(?:,|\.(?![^\W\d_]{{5}}))?({_LETTERS})(?![\w@])")
_BOX = re.compile(
    r"(?i:p\.? ?o\.? ?box|post ?(?:office )?box|postfach|postbus|(?:psc|cmr|unit) \d+,? box) \Z"
)
_MILITARY = re.compile(r"(?i:\b(?:us(?:s|ns|nv|cgc) [\w -]{1,30}[\s,]{1,3})?[adf]po,? a[aep],? )\Z")
_UNIT_BEFORE = re.compile(rf"(?:\b(?:{_UNIT}),? |(?<![\w.,$€£#-])\d{{1,5}} )\Z")
_UNIT_LINE = re.compile(r"(?im:^\W{0,6}?)(?P<unit>(?i:apt\.?|apartment|suite|flat) )\Z")
_STREET_FOLLOWS = re.compile(r",? \d")
_THE_STREET = re.compile(r"(?i: the ([a-z]{1,12})\b)")
_PART = re.compile(
    rf"""(?P<gap> \.?(?:[ ]?,|[ ]?\r?\n){{1,2}}[ >]{{0,4}} | [ ]in[ ] | [ ]{{1,2}} | \.[ ] )
    (?: (?P<unit>(?-x:{_UNIT})) | (?P<postcode>{_POSTCODE}
    ) | (?P<word>(?i:[smf]t\.[ ])?{_LETTERS})(?![\w@:]|[.-]\w) )""",
    re.VERBOSE,
)
_PLACED_POSTCODE = re.compile(r"\b[A-Z]{2},? \d{5}|[,\n] ?\d{4,5} [A-Z]")
_BRITISH_POSTCODE = re.compile(r"\b[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}\b")
_PROPER_NAMES = re.compile(r"(?:\b[A-Z][a-z'-]{1,24}(?:,? |,?\r?\n)){2,8}\Z")
_ADDRESS_CUE = re.compile(
    r"""\b(?: address(?:es)? (?:\ \w+){0,2} | (?:live[sd]?|living|located|meet\ \w+)\ (?:at|on|in)
        | corner\ of
        | (?:ship|deliver|send|sent|mail|post|check\ ?out|moved|bring|taxi)\w*\b[^.\n]{0,32}\ to
    ) [\s"':=]{1,5}\Z""",
    re.IGNORECASE | re.VERBOSE,
)
_PLACE_CUE = re.compile(r"(?i:\b(?:to|at|on|in|from|of) )\Z")
_SUFFIXES = (*ENDINGS, "str")
_AFTER_A_STREET = NOT_NAMES | UNITS | AFTER_NAME.keys()
_APART = BEFORE_NUMBER | ENDINGS


@dataclass(frozen=True, slots=True)
class _Street:
    start: int
    end: int
    weight: int


def find_addresses(text: str) -> Iterator[Span]:
    done = 0
    for number in _NUMBER.finditer(text):
        if number.start() < done:
            continue
        for street in _streets(text, number):
            end, evidence = _rest_of_address(text, street)
            lead = _UNIT_BEFORE.search(text, max(done, street.start - 24), street.start)
            start = lead.start() if lead else max(done, street.start)
            if street.weight + evidence + _evidence_around(text, start, street) >= _MIN_SCORE:
                yield Span(start, end, "STREET_ADDRESS")
                done = end
                break


def find_named_houses(text: str) -> Iterator[Span]:
    """Addresses such as "Rose Cottage, Mill Lane, Leeds LS1 4AB", which have no number."""
    for postcode in _BRITISH_POSTCODE.finditer(text):
        if names := _PROPER_NAMES.search(text, max(0, postcode.start() - 120), postcode.start()):
            yield Span(names.start(), postcode.end(), "STREET_ADDRESS")


def _streets(text: str, number: re.Match[str]) -> Iterator[_Street]:
    """Each way to read the words beside this number as a street, the likeliest first."""
    start, end = number.span()
    ahead = _names(_NEXT_WORD, text, end)
    for count, (word, stop) in reversed(list(enumerate(ahead))):
        if word.lower() in AFTER_NAME and (count or word.lower() == "broadway"):
            yield _Street(start, stop, AFTER_NAME[word.lower()])
    if (the := _THE_STREET.match(text, end)) and the[1].lower() in AFTER_NAME:
        yield _Street(start, the.end(), 0)
    if len(ahead) > 1 and (weight := BEFORE_NAME.get(ahead[0][0].lower())):
        yield _Street(start, ahead[-1][1], weight)

    backwards = text[max(0, start - 80) : start][::-1]
    behind = [(word, start - stop) for word, stop in _names(_LAST_WORD, backwards, 0)]
    for word, begin in behind[1:]:
        if word.lower() in BEFORE_NAME:
            yield _Street(begin, end, BEFORE_NAME[word.lower()])
    if behind:
        yield from _number_last(text, number, behind)

    # With no word for "street", the evidence is capitals and a following unit, town or postcode.
    if (proper := _proper(behind)) and _PART.match(text, end):
        yield _Street(proper[-1][1], end, -2)
    if (proper := _proper(ahead)) and _PART.match(text, proper[-1][1]):
        yield _Street(start, proper[-1][1], -2)


def _number_last(
    text: str, number: re.Match[str], behind: list[tuple[str, int]]
) -> Iterator[_Street]:
    """Streets and post boxes whose number comes last, as in "Hauptstraße 5"."""
    start, end = number.span()
    kind = behind[0][0].lower()
    if kind in _APART:
        if name := _proper(behind[1:]) or behind[1:2]:
            yield _Street(name[-1][1], end, 1)
    elif kind.endswith(_SUFFIXES):
        yield _Street(behind[0][1], end, 2)
    elif kind in UNITS:
        line = _UNIT_LINE.search(text, max(0, start - 20), start)
        if line and not _STREET_FOLLOWS.match(text, end):
            yield _Street(line.start("unit"), end, 2)
    elif kind.endswith(("box", "postfach", "postbus")) or len(kind) == 2:
        first = max(0, start - 50)
        if box := _BOX.search(text, first, start) or _MILITARY.search(text, first, start):
            yield _Street(box.start(), end, _MIN_SCORE)


def _names(step: re.Pattern[str], text: str, at: int) -> list[tuple[str, int]]:
    """The words from this offset that could be a street's name, each with its end offset."""
    found: list[tuple[str, int]] = []
    while len(found) < _MAX_NAME_WORDS and (word := step.match(text, at)):
        spelling = word[1][::-1] if step is _LAST_WORD else word[1]
        crosses_comma = found and "," in word[0]
        if crosses_comma or spelling.lower() in NOT_NAMES:
            break
        at = word.end()
        found.append((spelling, at))
    return found


def _proper(names: list[tuple[str, int]]) -> list[tuple[str, int]]:
    proper = []
    for name in names:
        if name[0][0].isupper():
            proper.append(name)
        elif name[0] not in PARTICLES:
            break
    return proper


def _rest_of_address(text: str, street: _Street) -> tuple[int, int]:
    """Where the unit, town and postcode end, and how much they add to the street's weight."""
    end, evidence = street.end, 0
    in_lower_case = text[street.start : street.end].islower()
    for _ in range(_MAX_PARTS):
        part = _PART.match(text, end)
        if not part or (part["gap"] == ". " and not part["unit"]):
            break
        if part["word"]:
            in_lower_case |= "," in part["gap"] and end == street.end
            if not _is_place(part["word"], in_lower_case):
                break
        evidence = max(evidence, _weight_of(part))
        end = part.end()
    return end, evidence


def _weight_of(part: re.Match[str]) -> int:
    if part["word"]:
        return part["word"][0].isupper() and not part["gap"].isspace()
    if part["unit"] or not part["postcode"].isdecimal():
        return _MIN_SCORE
    # Plain digits may be a year or a price, unless a state or a town is next to them.
    around = part.string[max(0, part.start() - 3) : part.end() + 2]
    return _MIN_SCORE if _PLACED_POSTCODE.search(around) else 1


def _is_place(word: str, in_lower_case: bool) -> bool:
    if len(word) == 2 and word.isupper():  # A US state, even "IN" or "OR".
        return True
    spelt_as_one = word[0].isupper() or (in_lower_case and word[0].islower())
    is_name = spelt_as_one and word.lower() not in NOT_NAMES
    return is_name or word in PARTICLES


def _evidence_around(text: str, start: int, street: _Street) -> int:
    evidence = 2 if precedes(_ADDRESS_CUE, text, start) else 0
    following = _NEXT_WORD.match(text, street.end)
    if following and following[0][0] == " ":
        word = following[1].lower()
        if word not in _AFTER_A_STREET:
            return evidence  # The phrase goes on, as in "2 carbon road bikes".
    capitalised = not text[street.start : street.end].islower()
    return (evidence or precedes(_PLACE_CUE, text, start)) + 1 + capitalised
