"""What belongs to the whole process: its event loop, its signals and its standard error."""

import asyncio
import os
import signal
import sys
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from sayso.cli.ui.text import printable

Result = TypeVar("Result")

MAX_LINE = 2**20


def run_process(main: Coroutine[Any, Any, Result]) -> Result:
    if sys.platform == "win32":
        return asyncio.run(main)
    import uvloop

    return uvloop.run(main)


@contextmanager
def on_signals(react: Callable[[], object], *numbers: signal.Signals) -> Iterator[None]:
    loop = asyncio.get_running_loop()
    before = {
        number: signal.signal(number, lambda *_: loop.call_soon_threadsafe(react))
        for number in numbers
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def filtering_stderr(change: Callable[[str], str]) -> Iterator[None]:
    """Changes each line of standard error, that of child processes too."""
    real, (source, sink) = os.dup(2), os.pipe()

    def relay() -> None:
        lines, out = os.fdopen(source, errors="replace"), os.fdopen(real, "w", errors="replace")
        with lines, out:
            while line := lines.readline(MAX_LINE):
                print(printable(change(line)), end="", file=out, flush=True)

    relaying, original = threading.Thread(target=relay, daemon=True), os.dup(2)
    relaying.start()
    os.dup2(sink, 2)
    os.close(sink)
    try:
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)
        relaying.join(1)  # A process that outlived its server may still hold the pipe.
