"""Reads a plan from a file or from standard input."""

import sys
from contextlib import nullcontext
from pathlib import Path

from sayso.cli.errors import CommandError
from sayso.config.decoding import decode
from sayso.config.problem import UnreadableFile
from sayso.core.request import MAX_PLAN

STDIN = Path("-")
MAX_BYTES = 4 * (MAX_PLAN + 1)  # UTF-32, with a byte order mark.


def name_of(path: Path) -> str:
    return "<stdin>" if path == STDIN else str(path)


def read_plan(path: Path) -> str:
    name = name_of(path)
    try:
        with nullcontext(sys.stdin.buffer) if path == STDIN else path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise CommandError(f"Cannot read {name}: {error.strerror}.") from None
    too_long = CommandError(f"{name} is too long: a plan has at most {MAX_PLAN:,} characters.")
    if len(data) > MAX_BYTES:
        raise too_long
    try:
        text = decode(data)
    except UnreadableFile as error:
        raise CommandError(error.problem.at(name)) from None
    if len(text) > MAX_PLAN:
        raise too_long
    if not text.strip():
        raise CommandError(f"{name} is empty.")
    return text
