"""Time that goes on evenly when someone sets the wall clock."""

import time

TOLERANCE = 1.0
"""Seconds by which two clocks may differ before we take the wall clock to have been set."""


def steady() -> float:
    """Where there is one, a clock that also goes on while the machine is suspended."""
    boot = getattr(time, "CLOCK_BOOTTIME", None)
    return time.monotonic() if boot is None else time.clock_gettime(boot)


class RunClock:
    """One driver's time. It starts at the wall clock's, but never before the journal's last."""

    def __init__(self, not_before: float) -> None:
        self._not_before = not_before
        self._offset = max(time.time(), not_before) - steady()

    def now(self) -> float:
        return max(self._offset + steady(), self._not_before)

    def catch_up(self) -> bool:
        """Follows a wall clock that has jumped forward, and says whether it had."""
        lag = time.time() - self.now()
        if lag > TOLERANCE:
            self._offset += lag
        return lag > TOLERANCE

    @property
    def is_ahead(self) -> bool:
        """Whether an alarm that goes by the wall clock would come too late."""
        return self.now() - time.time() > TOLERANCE


class AlarmClock:
    """The wall clock, for finding the waiting runs that are due."""

    def __init__(self) -> None:
        self._offset = time.time() - steady()

    def due_by(self) -> float:
        """Now. Just after the clock was set back, also every alarm that this would have delayed."""
        now, before = time.time(), self._offset
        self._offset = now - steady()
        return now + (2 * step if (step := before - self._offset) > TOLERANCE else 0)
