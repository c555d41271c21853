"""The garbage collector, set for a process that serves."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

YOUNG = 20_000
"""New objects between collections. At Python's own figure, each run is searched again and again."""


@contextmanager
def long_lived_objects() -> Iterator[None]:
    """Spares it from searching what is made here, now and ever after."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(YOUNG)
        gc.enable()
