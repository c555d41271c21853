"""How many calls a tool serves at once, learnt from how long its answers take."""

from dataclasses import dataclass

INITIAL = 10
DELAYED = 1.5
"""A call that takes this many times as long as a lone one has waited at the server."""
NEGLIGIBLE = 0.05
"""Seconds. Shorter times say more about this process's load than about the server's."""
PROBE_EVERY = 1000
"""Answers. A busy tool has no lone calls, so a delay can bring the limit down to 1 to time one."""
MAX_BACKOFF = 256
"""The most calls that go one by one after a time-out, before two are tried again."""


@dataclass(slots=True)
class ConcurrencyLimit:
    """One up for a prompt answer and one down for a delayed one, as in TCP Vegas.

    So it doubles with each round on a concurrent server, and is 1 or 2 on a serial one.
    """

    most: int
    value: int = INITIAL
    usual: float | None = None
    """The usual seconds for a call that has the tool to itself."""
    _until_probe: int = 0
    _probing: bool = False
    _backoff: int = 0
    _lone_calls_left: int = 0

    def answered(self, seconds: float, *, among: int, more_wanted: bool) -> None:
        """`among` counts the calls in flight as it left. It is 0 if it had no company at all."""
        self._until_probe -= 1
        if not among or self.usual is None:
            earlier = seconds if self.usual is None or self._probing else self.usual
            self.usual, self._probing = (earlier + seconds) / 2, False
            self._lone_calls_left = max(0, self._lone_calls_left - 1)
            if not self._lone_calls_left:
                self.value = max(self.value, 2)
        elif seconds > DELAYED * (usual := max(self.usual, NEGLIGIBLE)):
            served_at_once = max(1, round(among * usual / seconds))
            # With no call waiting, a lower limit would only slow the next small burst.
            self.value -= self.value > (served_at_once if more_wanted else INITIAL)
            if more_wanted and self._until_probe < 0:
                self.value, self._probing, self._until_probe = 1, True, PROBE_EVERY
        else:
            self._backoff = self._lone_calls_left = 0
            self.value += self.value < (self.most if more_wanted else INITIAL)

    def lost(self) -> None:
        """Even two calls at once can be too many, so each new try at two comes later."""
        self.value = max(1, self.value // 2)
        if not self._lone_calls_left:
            self._backoff = self._lone_calls_left = min(max(4, 4 * self._backoff), MAX_BACKOFF)
