"""Infers the kind of a value from the name of its field."""

import re
from functools import lru_cache

_MAX_NAME_LENGTH = 120
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+")

ROLE = "ROLE"
"""A field that may hold a person, a company, a team or an id: `customer`, `author`."""
ANY_NAME = "ANY_NAME"
"""A bare `name`, which is more often a product's, a file's or a payee's than a person's."""
THING = "THING"
"""A field that never holds a person, even if its value looks like a name: `brand`, `city`."""
SHORT_CODE = "SHORT_CODE"
"""A field for a credential of a few digits: `cvv`, `pin_code`, `otp`."""

_PEOPLE = """(?: customer|user|person|people|contact|patient|employee|guest|passenger|travell?er
    |student|holder|cardholder|author|assignee|reporter|requester|reviewer|buyer|applicant|attendee
    |participant|doctor|guardian|spouse|mother|father|kin )s?"""
_PEOPLE_OR_NOT = r"""(?: client|member|owner|recipient|sender|candidate|manager|driver|child|host
    |beneficiary|tenant|subscriber|organi[sz]er|(?:bill|ship|assigned)\ to
    |(?:created|updated|approved|signed)\ by )s?"""
_NUMBER = r"(?:\ ?(?:numbers?|num|no|nr|nummer))?"
# Each is matched against the last words of the name, and the longest match counts.
_KINDS = {
    "CREDIT_CARD": rf"""(?<!gift\ )(?<!loyalty\ )(?<!sim\ )(?<!sd\ )(?<!id\ )(?<!library\ )
        (?:(?:credit|debit)?cards?|ccn?|pan|kreditkarte|karten|tarjeta){_NUMBER}|カード番号|卡号""",
    "PHONE_NUMBER": rf"""(?: (?:tele|cell|mobile|home|work)?phones?|tel|mobile|mob|cell|fax|msisdn
        |landline|whats\ ?app|sms|telefoo?n[eo]?|tel[ée]fono|téléphone|celular|m[oó]vil|handy
        |телефон|电话|手机号?|電話(?:番号)?|전화(?:번호)? )
        (?:\ (?:home|work|office|primary|secondary|alt|e))? {_NUMBER}
        |(?:contact|callback|caller)\ (?:number|no)""",
    "US_SSN": rf"(?:ssn|social\ ?security){_NUMBER}",
    "DATE_OF_BIRTH": r"""dob|d\ o\ b|birth\ ?(?:date|day)|date\ ?of\ ?birth|born(?:\ on|\ at)?|bday
        |geburts(?:datum|tag)|geboortedatum|naissance|nacimiento|nascimento|nascita|рождения
        |生年月日|出生日期|生日|생년월일""",
    "PASSPORT_NUMBER": rf"""(?:passports?|passeport|pasaporte|passaporto?e?|reisepass|паспорт)
        (?:{_NUMBER}|\ id)|护照号?码?|旅券番号|パスポート番号|여권번호""",
    "GOVERNMENT_ID": rf"""(?: (?:national|government|tax(?:payer)?|citizen)\ ?id
        |national\ (?:insurance|identity)|social\ insurance|driv(?:ers?|ing)(?:\ s)?\ ?licen[cs]e
        |id(?:entity)?\ card|nino|itin|aadhaa?r|cpf|dni|bsn|pesel ){_NUMBER}
        |personnummer|身份证号?码?|マイナンバー|주민등록번호""",
    "BANK_ACCOUNT": rf"""bank\ ?account{_NUMBER}|(?:account|acct)\ ?(?:number|num|no)
        |kontonummer|口座番号""",
    SHORT_CODE: rf"""(?: cvv|cvc|cvn|csc|m?pin|t?otp|passcode|card\ verification )
        (?:\ ?code)?{_NUMBER}
        |(?:security|verification|card|one\ time|sms|mfa|recovery|backup|door)\ ?codes?
        |one\ time\ password|prüfnummer|geheimzahl|暗証番号|セキュリティコード|安全码|验证码""",
    "CREDENTIAL": r"""pass(?:word|wd|phrase)|pwd|(?:client|api|app)\ secret
        |(?:api|secret|private)\ ?key|(?:access|refresh|auth|api)\ token""",
    "STREET_ADDRESS": r"""(?<!mail\ )(?<!ip\ )(?<!mac\ )(?<!web\ )(?<!server\ )
        (?:address|addr|street)(?:es)?(?:\ lines?)?
        |adresse|anschrift|direcci[oó]n|住所|地址|주소""",
    THING: r"""(?: brand|manufacturer|make|model|company|organi[sz]ation|product|category|colou?r
        |font|city|town|region|country|airport|time\ ?zone|language )s? (?:\ (?:name|title))?""",
    "PERSON": rf"""(?:first|last|given|family|middle|maiden|full|sur|fore|nick|legal|preferred|f|l)
        \ ?names?|{_PEOPLE}\ (?:display\ )?name(?:\ first|\ last)?|name\ (?:on\ card|first|last)
        |card\ ?holder|(?:vor|nach|familien)name|pr[ée]nom|apellidos?|cognome|sobrenome|achternaam
        |voornaam|фамилия|фио|姓名|氏名|성명""",
    ROLE: rf"{_PEOPLE}|{_PEOPLE_OR_NOT}(?:\ name)?|(?:billing|shipping|profile)\ name",
    ANY_NAME: r"names?|payee|nom|nombre|nome|naam|имя|名前|名字|이름",
}
_ENDS_IN = re.compile(
    r"\b(?:" + "|".join(f"(?P<{kind}>{names})" for kind, names in _KINDS.items()) + r")\Z",
    re.VERBOSE,
)
_NOT_NUMERIC = {"", "STREET_ADDRESS", "PERSON", THING, ROLE, ANY_NAME}


def kind_of(field: str) -> str:
    """A span type, one of the kinds above, or "". `field` may be a path: `customer.name`."""
    return _kind_of(field[-_MAX_NAME_LENGTH:])


def names_personal_data(field: str) -> bool:
    """Whether a number in this field is worth screening, however short it is."""
    return kind_of(field) not in _NOT_NUMERIC


@lru_cache(maxsize=4096)
def _kind_of(field: str) -> str:
    words = " ".join(_WORD.findall(field) if field.isascii() else re.findall(r"[^\W\d_]+", field))
    found = _ENDS_IN.search(words.lower().removesuffix(" value"))
    kind = (found and found.lastgroup) or ""
    # `user_name` is a login, but `user.name` is a person's name.
    return ROLE if kind == "PERSON" and re.search(r"(?i)user[ _-]?name\Z", field) else kind
