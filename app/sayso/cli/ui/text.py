"""Plain-text output: escaping for terminals, tables, and command lines to paste."""

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import typer

# Control characters except tab and newline, bidirectional overrides, and lone surrogates.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Escapes the characters that a terminal would interpret."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    """Also joins lines, so that untrusted text cannot pass for a line of our own output."""
    return " ".join(printable(text).split())


def warn(text: str) -> None:
    typer.echo(f"warning: {one_line(text)}", err=True)


def print_json(data: object) -> None:
    typer.echo(json.dumps(data, indent=2))


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()
    yield ""


def command(*arguments: str, data_dir: Path | None = None) -> str:
    """A `sayso` command that works when pasted into a shell in this folder."""
    folder = str(data_dir or os.environ.get("SAYSO_DATA_DIR", ""))  # That shell may not have it.
    prefix = f"SAYSO_DATA_DIR={shlex.quote(folder)} " if folder else ""
    return prefix + shlex.join([_executable(), *arguments])


def _executable() -> str:
    script = Path(sys.argv[0]).absolute()
    match = shutil.which(script.name)
    # A virtual environment is on this shell's PATH, but not on the next one's.
    if match and script.resolve() == Path(match).resolve() and "VIRTUAL_ENV" not in os.environ:
        return script.name
    if script.is_relative_to(Path.cwd()):
        return f".{os.sep}{script.relative_to(Path.cwd())}"
    return str(script)


def print_status(text: str) -> None:
    """Print one line for the person, apart from the command's output."""
    typer.echo(one_line(text), err=True)
