"""Finds API keys and other credentials, by an issuer's prefix or by a label in the text."""

import re
from collections.abc import Iterator

from sayso.privacy.detection.spans import Span

_LONG_TOKEN = re.compile(r"[\w+/.~=-]{16}|PRIVATE KEY")
_PREFIXED = re.compile(
    r"""(?<![\w-]) (?:
        sk-(?=[\w-]{0,60}[A-Z\d])[\w-]{20,}                   # OpenAI, Anthropic
      | (?:[sr]k_(?:live|test)|whsec)_\w{16,}                 # Stripe
      | gh[pousr]_\w{30,} | github_pat_\w{30,} | glpat-[\w-]{20,}
      | (?:AKIA|ASIA)[A-Z\d]{16}\b                            # AWS
      | AIza[\w-]{35} | ya29\.[\w-]{20,}                      # Google
      | xox[abeprs]-[\w-]{16,}                                # Slack
      | SG\.[\w-]{16,}\.[\w-]{16,}                            # SendGrid
      | (?:hf|npm|shpat)_[A-Za-z\d]{30,} | pypi-AgE[\w-]{30,}
      | eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*                    # a JSON Web Token
    )
    | -----BEGIN\ [A-Z ]{0,20}PRIVATE\ KEY-----
      (?:[\w\s+/=:,\\]|-(?!-))* (?:-----END\ [A-Z ]{0,20}PRIVATE\ KEY-----)?""",
    re.VERBOSE | re.ASCII,
)
# A bare "token" or "key" is more often a page cursor or an id, which a plan must be able to use.
_LABELLED = re.compile(
    r"""(?: (?:api|access|secret|private|auth|refresh|my)[ _-]?(?:key|token)
          | secret | bearer | password | authorization:\ basic )
    (?:\ is)? [\s"':=]{1,6} (?P<key>[\w+/~-][\w+/.~-]{14,}[\w+/~-]=*)""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_PASSWORD = re.compile(r"pass(?:word|phrase|code) (?:is|was) [\"']?(\S{5,128}[^\s\"'.,])", re.I)
# A number before "pin" makes it a connector, as in "4 pin 5050 strip".
_SHORT_CODE = re.compile(
    r"""(?: (?<![a-z]) (?: cv[vc]2? | otp | passcode | (?<!\d)(?<!\d[ -])pin(?!\ \d{3}\b)
                        | (?:security|verification|one.time)\ code )
          | 暗証番号 | セキュリティコード | 安全码 | 验证码 )
    (?:\ (?:code|number))? (?:\ (?:for|of|on)(?:\ [a-z]{1,12}){1,3}?)?
    (?:\ (?:is|was|to)|[は是为])? [\s"':=#]{0,4} (?P<code>\d{3,8}) (?![a-z\d%-]|[.,]\d)""",
    re.VERBOSE | re.IGNORECASE,
)


def find_keys(text: str) -> Iterator[Span]:
    if _LONG_TOKEN.search(text):
        yield from (Span(*found.span(), "API_KEY") for found in _PREFIXED.finditer(text))
        for found in _LABELLED.finditer(text):
            if any(map(str.isdigit, found["key"])):
                yield Span(*found.span("key"), "API_KEY")
    for found in _PASSWORD.finditer(text):
        if any(map(str.isdigit, found[1])):
            yield Span(*found.span(1), "CREDENTIAL")
    yield from (Span(*found.span("code"), "CREDENTIAL") for found in _SHORT_CODE.finditer(text))
