"""Finds payment card numbers. `CREDIT_CARD` is destroyed, so a doubtful one is `POSSIBLE_CARD`."""

import re
from collections.abc import Iterator

from sayso.privacy.detection import cue_words as cues
from sayso.privacy.detection.spans import Span

_RUN = re.compile(
    rf"(?=\d{{4}})(?<![\d$€£¥])\d{{4,}}(?:(?:\s{{1,2}}|[.-]| - )\d+)*{cues.NUMBER_END}"
)
_GROUP = re.compile(r"\d+")
_INSIDE_ID = re.compile(r"(?<=\w)|(?<=\w-)|(?<=\d\.)|\d+\.\d+(?![.\d])")  # Or a decimal.
_MAX_GROUPS = 5
_CARD_INDUSTRIES = "23456"  # The first digits that payment cards can have.
_ISSUED = re.compile(
    r"""4\d{15}(?:\d{3})?                                                # Visa
      | (?:5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12} # Mastercard
      | 220[0-4]\d{12}(?:\d{3})?                                         # Mir
      | 3[47]\d{13}                                                      # American Express
      | 3(?:0[0-5]|[689]\d)\d{11}(?:\d\d)?                               # Diners Club
      | 35(?:2[89]|[3-8]\d)\d{12}(?:\d{3})?                              # JCB
      | (?:5[06-8]|6\d)\d{14}(?:\d{3})?                    # Maestro, Discover, UnionPay, RuPay
    """,
    re.VERBOSE,
)
# Seconds, milliseconds and so on since 1970, and dates written as one number.
_TIME = re.compile(r"1\d{12}(?:\d{3}){0,2}|(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d+")
_CARD_WORD = cues.words(
    r"(?<!gift )(?<!loyalty )(?<!sim )(?<!sd )cards?|(?:credit|debit)(?:card)?|cardnumber|ccn?"
    r"|visa|master ?card|amex|american express|maestro|diners|jcb|unionpay|cv[vc]2?"
    r"|(?:kredit)?karten?(?:nummer)?|carte|tarjeta|cartão|карт[аыу]|カード(?:番号)?|卡号?|카드(?:번호)?"
)
_CARD_LABEL = re.compile(
    rf"{_CARD_WORD.pattern}[ _-]?(?:id|number|no)?(?: is|[は是为])?\W{{0,5}}\Z", re.I
)
# No colon may follow the word: in "comment: 4111...", the number is the comment, not its id.
_RECORD = re.compile(
    r"""\b(?: post|tweet|comment|message|record|issue|job|task|event|page|file|thread|entry|row
        | document|channel|(?:created|posted|opened|deleted|published|inserted)(?:\ [a-z]+){1,3}
          (?<!with)(?<!using)(?<!for)(?<!\ on)(?<!\ by)(?<!from)(?<!\ to)(?<!via) )\ \#?\Z""",
    re.IGNORECASE | re.VERBOSE,
)
_PARCEL_WORD = cues.words("track(?:ing)?|parcel|package|shipment|waybill|fedex|ups|usps|dhl|dpd")


def find_cards(text: str) -> Iterator[Span]:
    for run in _RUN.finditer(text):
        groups = list(_GROUP.finditer(text, *run.span()))
        first = next_free = 0
        while first < len(groups):
            # A tracking number is longer than a card number, and is also printed in fours.
            is_piece = first > next_free and len(groups[first - 1][0]) == len(groups[first][0])
            # An expiry date or a security code may share the run, so try each card-like part.
            for count in range(min(_MAX_GROUPS, len(groups) - first), 0, -1):
                part = groups[first : first + count]
                if _card_like(part) and (kind := _classify(text, part, run, is_piece)):
                    yield Span(part[0].start(), part[-1].end(), kind)
                    next_free = first + count
                    break
            first = max(first + 1, next_free)


def _card_like(groups: list[re.Match[str]]) -> bool:
    sizes = [len(group[0]) for group in groups]
    return 12 <= sum(sizes) <= 19 and {4, 6, 8}.issuperset(sizes[:-1])


def _classify(
    text: str, groups: list[re.Match[str]], run: re.Match[str], is_piece: bool
) -> str | None:
    start, end = groups[0].start(), groups[-1].end()
    digits = cues.digits_of(text[start:end])
    if _TIME.fullmatch(digits) or len(set(digits)) == 1:
        return None
    issued = _ISSUED.fullmatch(digits) is not None
    if cues.precedes(_CARD_LABEL, text, start):
        if _passes_luhn(digits):
            return "CREDIT_CARD"
        # A card number with one mistyped digit reveals nearly as much.
        return "POSSIBLE_CARD" if issued and end == run.end() else None
    if not _passes_luhn(digits) or _is_id(text, run):
        return None
    doubtful = cues.precedes(_PARCEL_WORD, text, start) or cues.labelled_as_id(text, start)
    if cues.near(_CARD_WORD, text, start, end) and not doubtful and digits[0] in _CARD_INDUSTRIES:
        return "CREDIT_CARD"
    if issued:
        return "POSSIBLE_CARD" if doubtful or is_piece else "CREDIT_CARD"
    is_whole = (start, end) == run.span() and "." not in run[0]
    could_be = len(digits) == 12 or digits[0] in _CARD_INDUSTRIES
    return "POSSIBLE_CARD" if is_whole and could_be and not _is_barcode(digits) else None


def _is_id(text: str, run: re.Match[str]) -> bool:
    start, end = run.span()
    if _INSIDE_ID.match(text, start):
        return True
    is_record = cues.precedes(_RECORD, text, start) and not cues.near(_CARD_WORD, text, start, end)
    return run[0].isdecimal() and (is_record or cues.labelled_as_id(text, start))


def type_in_card_field(digits: str) -> str:
    """The span type, or "": a field called `card` may also hold a gift card or a board's card."""
    if _passes_luhn(digits) and not _TIME.fullmatch(digits):
        return "CREDIT_CARD"
    return "POSSIBLE_CARD" if _ISSUED.fullmatch(digits) else ""


def _passes_luhn(digits: str) -> bool:
    doubled = (sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    return (sum(map(int, digits[::-2])) + sum(doubled)) % 10 == 0


def _is_barcode(digits: str) -> bool:
    """Whether the digits are a valid EAN-13 or ISBN-13."""
    checksum = sum(map(int, digits[::2])) + 3 * sum(map(int, digits[1::2]))
    return len(digits) == 13 and checksum % 10 == 0
