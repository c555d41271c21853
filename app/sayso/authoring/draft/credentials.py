"""Keeping credentials out of a draft: each becomes a `${VARIABLE}`."""

import re
from collections.abc import Iterator, Mapping, Sequence

from sayso.authoring.draft.yaml_text import literal
from sayso.planning.prompts.type_signatures import words

_TELLING = re.compile(
    r"key|token|secret|pass|pwd|auth|bearer|credential|cookie|session|signature|private|dsn"
    r"|webhook|(?<![a-z])(pat|sig|pin|pw|code)(?![a-z])",
    re.IGNORECASE,
)
_ORDINARY = re.compile(
    r"\d{1,5}|[A-Za-z]{1,12}([-_/][A-Za-z\d]{1,12}){0,2}|(~|\.{1,2}|[A-Za-z]:)?[/\\](?!.*\s-)[^=@;]*|"
)
"""A small number, a word or two, a path, or nothing."""
_RUN = re.compile(r"[A-Za-z\d]{16,}|[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}", re.IGNORECASE)
_PREFIXED = re.compile(r"(sk|pk|rk|gh[opsu]|github_pat|glpat|xox[a-z]|hf|ntn)[-_][\w-]{8,}")
_REFERENCE = re.compile(r"\$\{(?:(?:env|input):(?!-))?([A-Za-z_][\w.-]*)(?::-([^{}]*))?\}")
_URL = re.compile(r"([a-z][\w+.:-]*://)(?:([^?#]*)@)?([^/?#]*)([^?#]*)(.*)", re.I | re.DOTALL)
_SETTING = re.compile(r"(-{0,2}[\w.-]+)(=|: ?(?![/\\]))(.*)", re.DOTALL)
_SCHEME = re.compile(r"(Bearer|Basic|Token) +", re.IGNORECASE)
_SHORTEST_ECHO = 4


class Unset(Exception):
    """Its text is the variable's name."""


class Credentials:
    """Its methods give text as the configuration should hold it. One serves a whole draft."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self.values: dict[str, str] = {}
        """By variable: what the draft needs in its environment."""
        self._hidden: set[str] = set()

    def setting(self, agent: str, name: str, value: str) -> str:
        """A variable or a header. It stays only if both its name and its value look harmless."""
        if _REFERENCE.search(value):
            return self._with_references(agent, name, value)
        if scheme := _SCHEME.match(value):
            return scheme[0] + self._hide(agent, name, value[scheme.end() :])
        if _URL.fullmatch(value) and not _TELLING.search(name):
            return self.url(agent, value)
        return literal(value) if _is_harmless(name, value) else self._hide(agent, name, value)

    def command(self, agent: str, command: Sequence[str]) -> Iterator[str]:
        for before, argument in zip(["", *command], command, strict=False):
            follows_a_flag = before.startswith("-") and "=" not in before
            if follows_a_flag and _TELLING.search(before) and not argument.startswith("--"):
                yield self.setting(agent, before, argument)
            else:
                yield self._argument(agent, argument)

    def url(self, agent: str, url: str) -> str:
        if not (parts := _URL.fullmatch(url)) or re.search(r"[;\s]", url):
            return self._whole(agent, url)
        scheme, userinfo, host, path, query = parts.groups()
        login = ""
        if userinfo and "/" in userinfo and not re.match(r"[^/]*:(?!\d+/)", userinfo):
            host, _, rest = f"{userinfo}@{host}{path}".partition("/")  # The @ is the path's.
            path = f"/{rest}"
        elif userinfo:
            user, colon, password = userinfo.partition(":")
            login = self.setting(agent, "user" if password else "token", user) + colon
            login += self.setting(agent, "password", password) + "@"
        segments = (self._word(agent, "url token", segment) for segment in path.split("/"))
        query = re.sub(
            r"([?&#])(?:([^=&#]*)=)?([^&#]*)",
            lambda pair: (
                literal(pair[0].removesuffix(pair[3]))
                + self.setting(agent, pair[2] or "query", pair[3])
            ),
            query,
        )
        return scheme + login + self._word(agent, "host", host) + "/".join(segments) + query

    def scrub(self, text: str) -> str:
        """For what a server says, which may repeat what it was given."""
        for value in sorted(self._hidden, key=len, reverse=True):
            text = text.replace(value, "***") if len(value) >= _SHORTEST_ECHO else text
        return text

    def _argument(self, agent: str, argument: str) -> str:
        if _URL.fullmatch(argument):
            return self.url(agent, argument)
        if setting := _SETTING.fullmatch(argument):
            name, sign, value = setting.groups()
            if _TELLING.search(name) or sign == ": " or name.isupper():
                return name + sign + self.setting(agent, name, value)
            if sign == "=" and name.startswith("-") and not value.startswith("-"):
                return name + sign + self._argument(agent, value)
        return self._whole(agent, argument)

    def _whole(self, agent: str, argument: str) -> str:
        """JSON or a shell's line, say, is hidden whole if it holds a credential."""
        rest = _REFERENCE.sub("", argument)
        is_compound = re.search(r"[\s{;=]", rest) and not _ORDINARY.fullmatch(rest)
        if is_compound and (_TELLING.search(rest) or re.search(r"://[^/\s]*@", rest)):
            return self._hide(agent, "argument", self._expanded(argument))
        return self._word(agent, "argument", argument)

    def _word(self, agent: str, name: str, text: str) -> str:
        if _looks_random(_REFERENCE.sub(" ", text)):
            return self._hide(agent, name, self._expanded(text))
        return self.referring(text)

    def _with_references(self, agent: str, name: str, value: str) -> str:
        """The client's own references stay, unless a credential stands in or beside one."""
        rest = _SCHEME.sub("", _REFERENCE.sub(lambda found: found[2] or "", value))
        if rest and not _is_harmless(name, rest):
            return self._hide(agent, name, self._expanded(value))
        return self.referring(value)

    def referring(self, text: str) -> str:
        """Text that holds no credential, with a client's references spelt as ours."""

        def reference(found: re.Match[str]) -> str:
            variable = _variable(found)
            self.values[variable] = value = self._expanded(found[0])
            if not _is_harmless(variable, value):
                self._hidden.add(value)
            elif found[2] is not None and _is_harmless(variable, found[2]):
                return f"${{{variable}:-{found[2]}}}"
            return f"${{{variable}}}"

        return _REFERENCE.sub(reference, text)

    def _expanded(self, text: str) -> str:
        def value(found: re.Match[str]) -> str:
            if (given := self._environment.get(_variable(found)) or found[2]) is None:
                raise Unset(_variable(found))
            return given

        return _REFERENCE.sub(value, text)

    def _hide(self, agent: str, name: str, value: str) -> str:
        if not value:
            return ""
        # With the agent's name in it, no server is given what was meant for another.
        own, said = words(agent), re.findall(r"[A-Za-z\d]+", name.lower())
        parts = said if own and said[: len(own)] == own else [agent, *said]
        variable = first = re.sub(r"[^A-Za-z\d]", "_", "_".join(parts)).upper()
        count, taken = 1, {**self._environment, **self.values}
        while (taken.get(variable) or value) != value:
            count += 1
            variable = f"{first}_{count}"
        self.values[variable] = value
        self._hidden.add(value)
        return f"${{{variable}}}"


def _is_harmless(name: str, value: str) -> bool:
    return bool(_ORDINARY.fullmatch(value)) and not (_TELLING.search(name) or _looks_random(value))


def _variable(reference: re.Match[str]) -> str:
    return re.sub(r"\W", "_", reference[1])


def _looks_random(text: str) -> bool:
    """A long run of letters and digits that no person chose, or a well-known kind of token."""
    runs = (found[0] for found in _RUN.finditer(text))
    return bool(_PREFIXED.match(text)) or any(
        re.search(r"\d", run) or len(words(run)) > len(run) / 4 for run in runs
    )
