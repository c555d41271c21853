"""An adaptive limit on a tool's concurrent calls, learnt from how long its answers take."""

from dataclasses import dataclass

INITIAL_LIMIT = 10
DELAY_FACTOR = 1.5
"""A call that takes this many times as long as a solo call has been queued at the server."""
NEGLIGIBLE_SECONDS = 0.05
"""Shorter times say more about this process's load than about the server's."""
ANSWERS_PER_PROBE = 1000
"""A busy tool has no solo calls to time, so this often a delay may lower the limit to 1."""
MAX_SERIAL_CALLS = 256
"""The most calls that are made one at a time after a timeout, before two are tried again."""


@dataclass(slots=True)
class ConcurrencyLimit:
    """Rises by one after a prompt answer, and falls by one after a delayed one, as in TCP Vegas.

    So it doubles with each round trip to a concurrent server, and is 1 or 2 for a serial one.
    """

    maximum: int
    value: int = INITIAL_LIMIT
    usual_seconds: float | None = None  # For a solo call: one that overlaps no other.
    _until_probe: int = 0
    _probing: bool = False
    _serial_calls: int = 0
    _solo_calls_left: int = 0

    def answered(self, seconds: float, *, concurrent: int, calls_waiting: bool) -> None:
        """`concurrent` counts the calls in flight when this one was sent. It is 0 if solo."""
        self._until_probe -= 1
        if not concurrent or self.usual_seconds is None:
            earlier = seconds if self.usual_seconds is None or self._probing else self.usual_seconds
            self.usual_seconds, self._probing = (earlier + seconds) / 2, False
            self._solo_calls_left = max(0, self._solo_calls_left - 1)
            if not self._solo_calls_left:
                self.value = max(self.value, 2)
        elif seconds > DELAY_FACTOR * (usual := max(self.usual_seconds, NEGLIGIBLE_SECONDS)):
            served_at_once = max(1, round(concurrent * usual / seconds))
            # With no call waiting, a lower limit would only slow the next small burst.
            self.value -= self.value > (served_at_once if calls_waiting else INITIAL_LIMIT)
            if calls_waiting and self._until_probe < 0:
                self.value, self._probing, self._until_probe = 1, True, ANSWERS_PER_PROBE
        else:
            self._serial_calls = self._solo_calls_left = 0
            self.value += self.value < (self.maximum if calls_waiting else INITIAL_LIMIT)

    def lost(self) -> None:
        """Halves the limit. Even two calls may be too many, so each new try at two comes later."""
        self.value = max(1, self.value // 2)
        if not self._solo_calls_left:
            self._serial_calls = min(max(4, 4 * self._serial_calls), MAX_SERIAL_CALLS)
            self._solo_calls_left = self._serial_calls
