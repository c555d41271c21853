"""Exponential back-off, for everything that retries."""

import math

_MOST_DOUBLINGS = 60  # More could overflow a float.


def backoff(retry: int, first: float, longest: float = math.inf) -> float:
    """Seconds to wait before a retry. Retries count from 0. Callers add their own jitter."""
    return min(math.ldexp(first, min(retry, _MOST_DOUBLINGS)), longest)
