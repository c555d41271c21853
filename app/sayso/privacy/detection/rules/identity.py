"""Finds dates of birth and passport numbers, which only cue words tell from other dates or ids."""

import re
from collections.abc import Iterator

from sayso.privacy.detection.spans import Span

_MONTH = r"[^\W\d_]{3,10}\.?"
_DAY = r"[0-3]?\d(?:st|nd|rd|th|er|\.)?"
_YEAR = r"(?:1[89]|20)\d\d"
DATE = rf"""(?: {_YEAR}[./-]\d\d?[./-]\d\d? | \d\d?[./ -]\d\d?[./ -]{_YEAR}
    | \d\d?[./-]\d\d?[./-]\d\d
    | (?:[0-3]?\d|first|second|third)(?:st|nd|rd|th|er|\.)? (?:\ of|\ de)? [ /-]? {_MONTH}
      (?:\ de|,)? [ /-]? (?:{_YEAR}|'?\d\d)
    | {_MONTH}\ (?:the\ )?{_DAY},?\ {_YEAR}
    | {_YEAR}\ ?[年년]\ ?\d\d?\ ?[月월]\ ?\d\d?\ ?[日일] | {_YEAR}[01]\d[0-3]\d ) (?!\d)"""

_BIRTH = r"""(?: born|birth\ ?(?:date|day)|date\ of\ birth|d\.?o\.?b|bday|geb(?:oren|\.|urtsdatum)
    |née?(?=\ le)|naissance|nac(?:í|id[oa]|imiento)|nat[oa](?=\ il)|nasci(?:d[oa]|mento|ta)
    |родил\w+|рождения|生年月日|誕生日|出生(?:日期|于)?|生日|생년월일 )"""
_PASSPORT = r"""(?: passports?|passeport|pasaporte|passaport[oe]|reisepass(?:nummer)?|passnummer
    |паспорта?|护照(?:号码?)?|パスポート(?:番号)?|旅券番号|여권(?:번호)? )"""
_CUE = re.compile(r"born|b(?:irth|day)|d\.?o\.?b|pas+[aenp]|geb|né|na[ict]|nasc|[^\0-\u03ff]")
_WHOSE = r"(?: \ (?:of|for|in|at)(?:\ [^\W\d]{1,20},?){1,3}? )?"
_LINKS = r"""(?: [\W_]{0,4}
    (?: is|was|on|the|to|as|should\ be|number|num|no|nr|id|am|ist|le|el|il|em|es|est
      |は|是|为|은|는 )
    ){0,3} (?:\ ?\([^()]{1,16}\))? [\W_]{0,6}?"""
_PASSPORT_NUMBER = r"""(?<![a-z\d]) (?=[a-z\ ]{0,4}\d\w*\d) (?!\d+[gt]b\b)
    (?: (?-i:[A-Z]{1,2})\ \d{6,8} | \d\d\ ?\d\d\ \d{6} | [a-z\d]{6,12} ) (?![\w-])"""
_PATTERNS = [
    (kind, re.compile(pattern, re.IGNORECASE | re.VERBOSE))
    for kind, pattern in (
        ("DATE_OF_BIRTH", rf"(?<![a-z]){_BIRTH} {_WHOSE} {_LINKS} (?<!\w)(?P<value>{DATE})"),
        (
            "DATE_OF_BIRTH",
            rf"(?<!\w)(?P<value>{DATE}) (?:\ ?(?:\(|is\ \w+\ ){_BIRTH}|生まれ|出生|\ geboren)",
        ),
        (
            "PASSPORT_NUMBER",
            rf"(?<![a-z]){_PASSPORT} {_LINKS} {_WHOSE} {_LINKS} (?P<value>{_PASSPORT_NUMBER})",
        ),
        ("PASSPORT_NUMBER", rf"(?P<value>{_PASSPORT_NUMBER}) \ (?:\(|is\ \w+\ ){_PASSPORT}"),
    )
]


def find_identity_data(text: str) -> Iterator[Span]:
    if _CUE.search(text.lower()):
        for kind, pattern in _PATTERNS:
            yield from (Span(*found.span("value"), kind) for found in pattern.finditer(text))
