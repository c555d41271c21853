"""Keeps credentials out of a draft, by replacing each with a `${VARIABLE}` reference."""

import re
from collections.abc import Iterator, Mapping, Sequence

from sayso.authoring.draft.sources import DraftError
from sayso.authoring.draft.yaml_text import literal
from sayso.planning.prompts.type_signatures import words

_SECRET_NAME = re.compile(
    r"key|token|secret|pass|pwd|auth|bearer|credential|cookie|session|signature|private|dsn"
    r"|webhook|(?<![a-z])(pat|sig|pin|pw|code)(?![a-z])",
    re.IGNORECASE,
)
_ORDINARY = re.compile(
    r"\d{1,5}|[A-Za-z]{1,12}([-_/][A-Za-z\d]{1,12}){0,2}|(~|\.{1,2}|[A-Za-z]:)?[/\\](?!.*\s-)[^=@;]*|"
)
"""Matches a small number, up to three words, a path, or the empty string."""
_LONG_TOKEN = re.compile(r"[A-Za-z\d]{16,}|[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}", re.IGNORECASE)
_KNOWN_TOKEN = re.compile(r"(sk|pk|rk|gh[opsu]|github_pat|glpat|xox[a-z]|hf|ntn)[-_][\w-]{8,}")
_REFERENCE = re.compile(r"\$\{(?:(?:env|input):(?!-))?([A-Za-z_][\w.-]*)(?::-([^{}]*))?\}")
_URL = re.compile(r"([a-z][\w+.:-]*://)(?:([^?#]*)@)?([^/?#]*)([^?#]*)(.*)", re.I | re.DOTALL)
_SETTING = re.compile(r"(-{0,2}[\w.-]+)(=|: ?(?![/\\]))(.*)", re.DOTALL)
_SCHEME = re.compile(r"(Bearer|Basic|Token) +", re.IGNORECASE)
_MIN_SCRUBBED_LENGTH = 4


class Credentials:
    """Rewrites the parts of a server's address for a draft. One instance serves a whole draft."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self.values: dict[str, str] = {}  # The environment variables that the draft needs.
        self._hidden: set[str] = set()

    def setting(self, agent: str, name: str, value: str) -> str:
        """Rewrites a variable or header. It is kept only if its name and value look harmless."""
        if _REFERENCE.search(value):
            return self._with_references(agent, name, value)
        if scheme := _SCHEME.match(value):
            return scheme[0] + self._hide(agent, name, value[scheme.end() :])
        if _URL.fullmatch(value) and not _SECRET_NAME.search(name):
            return self.url(agent, value)
        return literal(value) if _is_harmless(name, value) else self._hide(agent, name, value)

    def command(self, agent: str, command: Sequence[str]) -> Iterator[str]:
        for before, argument in zip(["", *command], command, strict=False):
            follows_a_flag = before.startswith("-") and "=" not in before
            if follows_a_flag and _SECRET_NAME.search(before) and not argument.startswith("--"):
                yield self.setting(agent, before, argument)
            else:
                yield self._argument(agent, argument)

    def url(self, agent: str, url: str) -> str:
        if not (parts := _URL.fullmatch(url)) or re.search(r"[;\s]", url):
            return self._compound(agent, url)
        scheme, userinfo, host, path, query = parts.groups()
        login = ""
        if userinfo and "/" in userinfo and not re.match(r"[^/]*:(?!\d+/)", userinfo):
            host, _, rest = f"{userinfo}@{host}{path}".partition("/")  # The @ is in the path.
            path = f"/{rest}"
        elif userinfo:
            user, colon, password = userinfo.partition(":")
            login = self.setting(agent, "user" if password else "token", user) + colon
            login += self.setting(agent, "password", password) + "@"
        segments = (self._word(agent, "url token", segment) for segment in path.split("/"))

        def parameter(pair: re.Match[str]) -> str:
            value = self.setting(agent, pair[2] or "query", pair[3])
            return literal(pair[0].removesuffix(pair[3])) + value

        query = re.sub(r"([?&#])(?:([^=&#]*)=)?([^&#]*)", parameter, query)
        return scheme + login + self._word(agent, "host", host) + "/".join(segments) + query

    def scrub(self, text: str) -> str:
        """Masks known credentials in a server's output, which may echo them."""
        for value in sorted(self._hidden, key=len, reverse=True):
            text = text.replace(value, "***") if len(value) >= _MIN_SCRUBBED_LENGTH else text
        return text

    def _argument(self, agent: str, argument: str) -> str:
        if _URL.fullmatch(argument):
            return self.url(agent, argument)
        if setting := _SETTING.fullmatch(argument):
            name, sign, value = setting.groups()
            if _SECRET_NAME.search(name) or sign == ": " or name.isupper():
                return name + sign + self.setting(agent, name, value)
            if sign == "=" and name.startswith("-") and not value.startswith("-"):
                return name + sign + self._argument(agent, value)
        return self._compound(agent, argument)

    def _compound(self, agent: str, argument: str) -> str:
        """Hides a whole argument, such as JSON or a shell command, if it holds a credential."""
        rest = _REFERENCE.sub("", argument)
        is_compound = re.search(r"[\s{;=]", rest) and not _ORDINARY.fullmatch(rest)
        if is_compound and (_SECRET_NAME.search(rest) or re.search(r"://[^/\s]*@", rest)):
            return self._hide(agent, "argument", self._expanded(argument))
        return self._word(agent, "argument", argument)

    def _word(self, agent: str, name: str, text: str) -> str:
        if _looks_random(_REFERENCE.sub(" ", text)):
            return self._hide(agent, name, self._expanded(text))
        return self.keep_references(text)

    def _with_references(self, agent: str, name: str, value: str) -> str:
        """Keeps the client's references, unless a default or nearby text is a credential."""
        rest = _SCHEME.sub("", _REFERENCE.sub(lambda match: match[2] or "", value))
        if rest and not _is_harmless(name, rest):
            return self._hide(agent, name, self._expanded(value))
        return self.keep_references(value)

    def keep_references(self, text: str) -> str:
        """Converts a client's references to our syntax, in text that holds no credential."""

        def reference(match: re.Match[str]) -> str:
            variable = _variable(match)
            self.values[variable] = value = self._expanded(match[0])
            if not _is_harmless(variable, value):
                self._hidden.add(value)
            elif match[2] is not None and _is_harmless(variable, match[2]):
                return f"${{{variable}:-{match[2]}}}"
            return f"${{{variable}}}"

        return _REFERENCE.sub(reference, text)

    def _expanded(self, text: str) -> str:
        def value(match: re.Match[str]) -> str:
            if (given := self._environment.get(_variable(match)) or match[2]) is None:
                raise DraftError(f"it refers to {_variable(match)}, which is not set")
            return given

        return _REFERENCE.sub(value, text)

    def _hide(self, agent: str, name: str, value: str) -> str:
        if not value:
            return ""
        # The variable includes the agent's name, so that no server gets another's credential.
        prefix, parts = words(agent), re.findall(r"[A-Za-z\d]+", name.lower())
        if not (prefix and parts[: len(prefix)] == prefix):
            parts.insert(0, agent)
        variable = first = re.sub(r"[^A-Za-z\d]", "_", "_".join(parts)).upper()
        count, taken = 1, {**self._environment, **self.values}
        while (taken.get(variable) or value) != value:
            count += 1
            variable = f"{first}_{count}"
        self.values[variable] = value
        self._hidden.add(value)
        return f"${{{variable}}}"


def _is_harmless(name: str, value: str) -> bool:
    is_secret = _SECRET_NAME.search(name) or _looks_random(value)
    return bool(_ORDINARY.fullmatch(value)) and not is_secret


def _variable(reference: re.Match[str]) -> str:
    return re.sub(r"\W", "_", reference[1])


def _looks_random(text: str) -> bool:
    """Whether it holds a long random-looking string, or starts like a well-known token."""
    tokens = (match[0] for match in _LONG_TOKEN.finditer(text))
    is_random = any(re.search(r"\d", each) or len(words(each)) > len(each) / 4 for each in tokens)
    return is_random or bool(_KNOWN_TOKEN.match(text))
