"""Tunes the garbage collector for a long-running server."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

GC_THRESHOLD = 20_000
"""Allocations between collections. At Python's default, a run's objects are scanned many times."""


@contextmanager
def long_lived_objects() -> Iterator[None]:
    """Exempts all objects that exist when the block ends, such as modules, from collection."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(GC_THRESHOLD)
        gc.enable()
