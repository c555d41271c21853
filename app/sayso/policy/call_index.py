"""Finds the earlier calls that mention a value, so that a long loop's guard stays cheap."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain

from sayso.policy.past_calls import PastCall, searchable, tokens_in

MAX_SCANNED = 32
"""Up to this many calls are quicker to search than to index."""


class CallIndex:
    def __init__(self, calls: Iterable[PastCall] = ()) -> None:
        self.calls = list(calls)
        self._indexed = 0
        self._by_token: dict[str, list[PastCall]] = defaultdict(list)
        self._undecided: list[PastCall] = []

    def about(self, value: object) -> Iterator[PastCall]:
        """Yields at least the calls whose arguments or result have this value, or may come to."""
        tokens = tokens_in(searchable(value)) if len(self.calls) > MAX_SCANNED else ()
        if not tokens:
            return reversed(self.calls)
        for past in self.calls[self._indexed :]:
            if past.unknown or past.text is None:
                self._undecided.append(past)
                continue
            for token in tokens_in(past.text) | tokens_in(searchable(past.args)):
                self._by_token[token].append(past)
        self._indexed = len(self.calls)
        fewest = min((self._by_token.get(token, []) for token in tokens), key=len)
        return chain(fewest, self._undecided)
