"""Decodes a configuration or plan file, however an editor or a shell saved it."""

import re

from sayso.config.problem import UnreadableFile

# No legacy code page is listed: a wrong guess would silently change a plan or a secret.
_ENCODINGS = [
    "utf-8",
    "utf-8-sig",
    *(f"utf-{n}{end}" for n in (16, 32) for end in ("", "le", "be")),
]


def decode(content: bytes) -> str:
    """The text of a UTF-8, UTF-16 or UTF-32 file, with line feeds as its line ends."""
    import chardet  # It is slow to import, and many commands read no file.

    found = chardet.detect(content, include_encodings=_ENCODINGS, no_match_encoding=None)
    encoding = found["encoding"] or "utf-8"
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        cause = f"this is not {encoding.upper().removesuffix('-SIG')}"
        raise UnreadableFile(line, cause, "Save it as UTF-8.") from None
    return re.sub(r"\r\r?\n|\r", "\n", text.lstrip("\ufeff")).rstrip("\x1a")
