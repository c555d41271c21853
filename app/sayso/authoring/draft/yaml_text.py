"""Quotes and escapes untrusted text for a YAML file, so that it cannot change the structure."""

import re
import textwrap
from collections.abc import Iterator

WIDTH = 100

_PLAIN = re.compile(r"[\w./][\w./@=+-]*", re.ASCII)
_PLAIN_LINE = re.compile(r"[A-Za-z](?:(?!: | #).)*(?<![: ])")
_NOT_TEXT = re.compile(r"null|true|false|yes|no|on|off|[\d.].*", re.IGNORECASE)
_VARIABLE = re.compile(r"\$(?=\{[A-Za-z_]\w*(?::-[^{}]*)?\})")


def literal(text: str) -> str:
    """Escapes `${NAME}`, so that the loader does not expand it. Keys are never expanded."""
    return _VARIABLE.sub("$$", text)


def quoted(text: str) -> str:
    """A scalar that is safe as a key, and inside `[...]`."""
    if _PLAIN.fullmatch(text) and not _NOT_TEXT.fullmatch(text):
        return text
    if text.isprintable() and '"' in text:
        return "'" + text.replace("'", "''") + "'"
    return '"' + _escape_unprintable(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def expression(source: str) -> str:
    """A scalar for the rest of a line, in quotes only if it needs them."""
    source = literal(source)
    is_plain = _PLAIN_LINE.fullmatch(source) and not _NOT_TEXT.fullmatch(source)
    return source if is_plain and source.isprintable() else quoted(source)


def _escape_unprintable(text: str) -> str:
    """Writes line breaks, control characters and invisible characters as YAML escapes."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def comment(text: str, indent: int, prefix: str = "#") -> Iterator[str]:
    start = f"{' ' * indent}{prefix} "
    flat = _escape_unprintable(" ".join(text.split()))
    lines = textwrap.wrap(flat, WIDTH - len(start), break_on_hyphens=False)
    return (start + line for line in lines)
