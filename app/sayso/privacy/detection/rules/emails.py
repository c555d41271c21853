"""Finds e-mail addresses and passwords in URLs. It skips logins such as `git@host`."""

import re
from collections.abc import Iterator

from sayso.privacy.detection.decoding import UNSPACED
from sayso.privacy.detection.spans import Span

_EMAIL = re.compile(
    rf"""(?<![^\W_]) \w[\w.%+'-]{{0,63}}+ @
    (?: (?:[^\W{UNSPACED}][\w-]{{0,62}}+\.){{1,8}} (?![{UNSPACED}]) | (?:[\w-]{{1,63}}+\.){{1,8}} )
    (?!(?:png|jpe?g|gif|svg|webp)\b) (?:xn--\w{{1,59}}|[^\W\d_]{{2,24}}) (?![^\W_])""",
    re.VERBOSE,
)
# A file that is named after an address. None of these is a top-level domain, as `md` and `zip` are.
_EXTENSION = re.compile(r"@.+\..+(\.(?:txt|csv|json|ya?ml|xml|html?|pdf|docx?|xlsx?|eml|vcf|log))")
_CONTEXT_LENGTH = 256
_URL_USER = re.compile(r"(?<!mailto)://[^\s/?#&,;\"'<>]*\Z")
_ANOTHER_AT = re.compile(r"[^\s/?#,;\"'<>]{0,256}@")
_REMOTE_PATH = re.compile(r":(?:~|/(?!/)|[\w.-]{0,99}[^\W\d][\w.-]{0,99}(?:/(?!/)|\.git\b))")
_SSH = re.compile(r"\b(?:ssh|sftp|mosh)(?: -\w+(?: [^\s-]\S*)?)* \Z")
_URL_PASSWORD = re.compile(r"://[^\s/?#:\"'<>]{0,128}+:(?P<password>(?![*$])[^\s/?\"'<>]{1,128})@")


def find_emails(text: str) -> Iterator[Span]:
    if "@" not in text:
        return
    for found in _URL_PASSWORD.finditer(text):
        yield Span(*found.span("password"), "CREDENTIAL")
    for found in _EMAIL.finditer(text):
        if not _is_login(text, *found.span()):
            file = _EXTENSION.fullmatch(text, text.index("@", found.start()), found.end())
            yield Span(found.start(), file.start(1) if file else found.end(), "EMAIL_ADDRESS")


def _is_login(text: str, start: int, end: int) -> bool:
    """Whether the match is a login: `git@host:path`, `ssh me@host` or `https://me@host/`."""
    if text.startswith("git@", start) or _REMOTE_PATH.match(text, end):
        return True
    before = text[max(0, start - _CONTEXT_LENGTH) : start]
    if "://" in before and _URL_USER.search(before):
        return not _ANOTHER_AT.match(text, end)  # The user's name may itself be an address.
    return _SSH.search(before[-64:]) is not None
