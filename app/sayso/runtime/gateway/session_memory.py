"""What an agent's session has been handed, indexed so that a look-up does not slow as it grows."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from sayso.policy.past_calls import PastCall, searchable, tokens_in

MAX_CHARACTERS = 4_000_000
"""A session remembers at least this much of its newest results, and at most twice as much."""
_GRAM, _STRIDE = 16, 5
"""Every fifth run of 16 characters is indexed, so any shared run of 20 contains one of them."""


class _Results:
    def __init__(self) -> None:
        self.characters = 0
        self.by_token: dict[str, list[PastCall]] = defaultdict(list)
        self.untrusted: set[int] = set()


class SessionMemory:
    def __init__(self) -> None:
        self._older, self._newer = _Results(), _Results()
        self._by_tool: dict[str, list[PastCall]] = defaultdict(list)
        self.has_untrusted = False
        self.forgot_untrusted = False
        """Some third-party text is not indexed, so no write can be shown to be free of it."""

    @property
    def characters(self) -> int:
        return self._older.characters + self._newer.characters

    def add(self, call: PastCall, untrusted: Sequence[str], given: Iterable[str]) -> None:
        """The server was `given` these texts. If it repeats them, it has not written them."""
        if self._newer.characters > MAX_CHARACTERS:
            self.forgot_untrusted |= bool(self._older.untrusted)
            self._older, self._newer = self._newer, _Results()
        results, text = self._newer, call.text or ""
        results.characters += len(text) + len(str(call.args)) + sum(map(len, untrusted))
        self._by_tool[call.tool].append(call.model_copy(update={"text": "", "args": _short(call)}))
        for token in {"", *tokens_in(text)}:  # "" finds a value that has no token, such as "-".
            results.by_token[token].append(call)
        if untrusted:
            own = {gram for text in given for gram in _grams(f" {text} ")}
            results.untrusted.update({g for text in untrusted for g in _grams(text, _STRIDE)} - own)
            self.has_untrusted = True

    def calls_of(self, tool: str) -> Iterator[PastCall]:
        """Newest first, without their results."""
        return reversed(self._by_tool.get(tool, []))

    def sources_of(self, value: object) -> Iterator[PastCall]:
        """Yields the calls whose result has this value, other than as an echo of an argument."""
        tokens = tokens_in(searchable(value)) or {""}
        for results in self._newer, self._older:
            candidates = min((results.by_token.get(token, []) for token in tokens), key=len)
            yield from (call for call in candidates if call.may_ground(value))

    def quotes(self, text: str) -> bool:
        """Whether the text shares a run of about 20 characters with a third party's text."""
        older, newer = self._older.untrusted, self._newer.untrusted
        return self.has_untrusted and any(gram in newer or gram in older for gram in _grams(text))


def _grams(text: str, stride: int = 1) -> Iterator[int]:
    """Case, spacing and runs of punctuation do not count, so reformatting hides nothing."""
    plain = re.sub(r"[\W_]+", " ", text.casefold())
    return (hash(plain[at : at + _GRAM]) for at in range(0, len(plain) - _GRAM + 1, stride))


def _short(call: PastCall) -> dict[str, object]:
    """The ordering rules compare ids, so a file's content need not be kept for a whole session."""
    return {name: value for name, value in call.args.items() if len(str(value)) <= 2000}
