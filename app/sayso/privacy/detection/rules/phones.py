"""Finds telephone numbers. Digits count only with a phone number's layout or a cue word."""

import re
from collections.abc import Iterator
from functools import cache

from sayso.privacy.detection import cue_words as cues
from sayso.privacy.detection.spans import Span

_CANDIDATE = re.compile(
    rf"""(?=[+(\d][\d ()./-]{{6}}) {cues.NUMBER_START} (?<!\#)
    (?P<number> (?:\+\ ?)? (?:\(\+?\d{{1,5}}\)|\d{{1,15}}+)
                (?: [ ./-]? (?:\(\d{{1,5}}\)|\d{{1,12}}+) ){{0,7}} )
    (?: \ ?(?:x|ext\.?\ ?)\d{{1,6}} )? {cues.NUMBER_END} (?![:/]\d)""",
    re.VERBOSE,
)
_NORTH_AMERICAN = re.compile(
    r"(?:(?:00)?1[ .-]?)?(?:\([2-9]\d\d\) ?\d{3}[ .-]?|[2-9]\d\d([ .-])\d{3}\1)\d{4}"
)
_AREA_CODE = re.compile(r"\(\d{2,5}\) ?\d{3,5}[ -]?\d{3,4}")
_NOT_A_PHONE = re.compile(
    r"""(?:19|20)\d\d ([./-]) \d\d? \1 \d\d? (?:\ .*)?       # a date
      | \d\d? ([./-]) \d\d? \2 (?:19|20)\d\d (?:\ .*)?
      | (?:19|20)\d\d [/-] (?:19|20)\d\d | \d+00-\d+00       # a range
      | \+?[\d ]+ \. \d{1,2} | \+?\d{1,3} \. \d+             # a decimal
      | \d{1,3} (?:[ .]\d{3})* [ .]000                       # a round amount
      | 1\d{12}                                              # a time in milliseconds
    """,
    re.VERBOSE,
)
_PHONE_WORDS = r"""(?:tele|cell\ ?)?phones?|tel|mobile|mob|cell|fax|landline|hotline|helpline
    |whatsapp|sms|t[eé]l[eé](?:f|ph)oo?n[eo]?(?:nummer)?|tél|tlf|tfn|handy(?:nummer)?
    |rufnummer|mobil|m[oó]vil|celular|cellulare|portable|тел(?:ефона?)?|هاتف|جوال|טלפון|फ़?ोन|โทร
    |电话|電話|手机|手機|携帯|致电|전화|휴대폰|연락처"""
_PHONE_LABEL = re.compile(
    rf"""(?<![a-z])
    (?: {_PHONE_WORDS} | (?:desk|home|work|office|direct|contact|ph|\b[tmpf])(?=:)
      | (?:my|his|her|their|our|your|contact|callback|new|work|home|office|direct|daytime)
        \ (?:number|line|no\b|\#)
      | (?:m[ióo]j?n?|meu|meine?|mijn|mitt|мой)\ (?:n[uú]m[eé]ro?|nummer|номер)
        (?:\ (?:é|è|är))?|رقمي
      | (?<!tool\ )(?:call|text|ring|dial)(?=\ )
      | (?:reach|contact|message|buzz|called|rang|texted)(?=\ (?:me|us|him|her|them))
      | reach(?:ed|able)(?=\ (?:at|on)) | (?:calls?|calling|called|texts?)\ from )
    (?:[ _-]?(?:number|no|nr|号码?|番号|번호))? (?:\ (?:me|us|him|her|them))? (?:\ back)?
    (?:\ (?:is|was|at|on|to|ist|es|est)|'s|[は是为는])? \W{{0,6}}\Z""",
    re.IGNORECASE | re.VERBOSE,
)
_LABEL_AFTER = re.compile(
    rf"""[ ,/-]{{0,3}}
    (?: \(\ ?(?:[hwmc]|day|evening|main|direct|{_PHONE_WORDS}|home|work|office)\ ?\)
      | (?:is\ )?(?:my|his|her|their|our)\ (?:\w+\ )?(?:number|line|{_PHONE_WORDS})\b
      | (?P<bare>{_PHONE_WORDS}|home|work|office|desk|direct|daytime|evenings?)
        (?=[ ]?(?:\Z|[\n\r.,;/|)"\d+]|(?:or|and)\b)) )""",
    re.IGNORECASE | re.VERBOSE,
)
# "Phone" is also a product, so a cue further from the number must be about using one.
_PHONE_TALK = cues.words(
    r"(?:(?:tele)?phone|mobile|cell|my|his|her) number|sms|whatsapp|voicemail|messag(?:es?|ing)"
    r"|(?:call|dial|text|reach|contact|answer|ring)(?:s|ed|ing)?|rang|phoned|by phone|telephone"
    r"|anrufen|erreich\w+|appel\w+|ll[aá]m\w+|chiam\w+|ligue|звон\w+|回电|拨打|联系|電話|連絡|전화"
)
_CALLING = re.compile(
    rf"(?:{_PHONE_TALK.pattern})[^.\d\n]{{0,30}} (?:at|on|is|unter|au|al) \Z", re.I
)
_PHONING = cues.words(
    r"(?:my|his|her|their) (?:cell|mobile|phone|landline)|voicemail|whatsapp|sms|buzz|dial\w*|rang"
    r"|phoned|caller|call(?:ing)? (?:me|us|him|her|them|back)|by phone|phone number"
)
_NORTH_AMERICAN_DIGITS = re.compile(r"1?[2-9]\d\d[2-9]\d{6}")
_CHINESE_MOBILE = re.compile(r"1[3-9]\d{9}")
_HAN = re.compile("[\u4e00-\u9fff]")
_CHINESE_ID_LABEL = re.compile(r"(?:订单|商品|单号|编号|货号|账号)\w{0,2}\W{0,2}\Z")
# Layouts that are rare elsewhere: a trunk prefix, an area code in brackets, or a national form.
_LAYOUTS = re.compile(
    r"""(?!\d{5}\ \d{4}\Z)                       # not a unit and a house number
        0[1-9]\d{0,3} (?:[ ./]|\ /\ |-(?=\d+\ )) \d{2,8} (?:[ .-]\d{2,5}){0,3}
      | 00[1-9]\d{0,2} (?:[ -]\d{1,10}){1,5}
      | (?:\d{1,3}[ -]?)? \(\d{2,5}\)[ -]? \d{1,5} (?:[ .-]?\d{2,4}){1,3}
      | [6-9]\d{4}\ \d{5}                       # India
      | 1[3-9]\d ([ -]) \d{4} \1 \d{4}          # China
      | [1-9]\d\ 9\d{4}-\d{4}                   # Brazil
      | [78][ -]9\d\d[ -]\d{3}[ -]\d\d[ -]\d\d  # Russia
      | [2-9]\d\d[ .-]\d{3}[ .-]\d{4}
    """,
    re.VERBOSE,
)
# The regions whose national numbers are written with a leading zero.
_TRUNK_REGIONS = ("GB", "DE", "FR", "IT", "NL", "BE", "CH", "SE", "AU", "IN", "JP", "KR", "ZA")


def find_phones(text: str) -> Iterator[Span]:
    for found in _CANDIDATE.finditer(text):
        number, start = found["number"], found.start()
        if _is_phone(number, text, start, found.end()):
            yield Span(start, found.end(), "PHONE_NUMBER")
        else:
            yield from (
                Span(start + a, start + b, "PHONE_NUMBER") for a, b in _phones_within(number)
            )


def _is_phone(number: str, text: str, start: int, end: int) -> bool:
    digits = cues.digits_of(number)
    if not 7 <= len(digits) <= 15 or _NOT_A_PHONE.fullmatch(number):
        return False
    if cues.precedes(_PHONE_LABEL, text, start):
        return True
    if "+" in number:
        return len(digits) >= 9
    if cues.labelled_as_id(text, start):
        return False
    after = _LABEL_AFTER.match(text, end)
    if after and (len(digits) >= 9 or not after["bare"] or not number.isdecimal()):
        return True
    if number.isdecimal():
        return _is_unbroken_phone(digits, text, start, end)
    return bool(
        _NORTH_AMERICAN.fullmatch(number)
        or _AREA_CODE.fullmatch(number)
        or (len(digits) >= 9 and _LAYOUTS.fullmatch(number))
        or cues.precedes(_PHONE_TALK, text, start)
        or _is_national(number)
    )


def _is_unbroken_phone(digits: str, text: str, start: int, end: int) -> bool:
    """Unbroken digits may well be a product id, so most of them need a cue about phoning."""
    if len(digits) == 11 and _is_national(digits):
        return True
    if _CHINESE_MOBILE.fullmatch(digits) and cues.near(_HAN, text, start, end):
        return not cues.precedes(_CHINESE_ID_LABEL, text, start)
    if len(digits) >= 9 and cues.precedes(_CALLING, text, start):
        return True
    possible = _NORTH_AMERICAN_DIGITS.fullmatch(digits) or _is_national(digits)
    return bool(possible) and cues.near(_PHONING, text, start, end)


def _phones_within(numbers: str) -> list[tuple[int, int]]:
    """The phone numbers that only a space separates from a postcode or from each other."""
    return [
        found.span()
        for found in re.finditer(r"(?<!\S)(?:\+\d{9,15}|(?:\(\d+\) )?\d\S+)", numbers)
        if found[0] != numbers and (found[0][0] == "+" or _NORTH_AMERICAN.fullmatch(found[0]))
    ]


def _is_national(number: str) -> bool:
    digits = cues.digits_of(number)
    return digits[0] == "0" and len(digits) >= 10 and bool(_national_numbers().fullmatch(digits))


@cache
def _national_numbers() -> re.Pattern[str]:
    """libphonenumber's patterns joined into one. Parsing for each region costs 100 times more."""
    from phonenumbers import PhoneMetadata

    patterns = [
        f"{region.national_prefix or ''}(?:{kind.national_number_pattern})"
        for region in filter(None, map(PhoneMetadata.metadata_for_region, _TRUNK_REGIONS))
        for kind in (region.fixed_line, region.mobile, region.toll_free, region.voip, region.uan)
        if kind and kind.national_number_pattern
    ]
    return re.compile("|".join(patterns))
