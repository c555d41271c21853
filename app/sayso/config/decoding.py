"""A file's bytes as text, however an editor or a shell saved it."""

import json
import re

from sayso.config.problem import UnreadableFile


def decode(content: bytes) -> str:
    """UTF-8, -16 or -32, with plain line ends. With no mark, the first character must be ASCII."""
    encoding = json.detect_encoding(content).removesuffix("-sig")
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UnreadableFile(line, f"this is not {encoding.upper()}", "Save it as UTF-8.") from None
    return re.sub(r"\r\r?\n|\r", "\n", text.lstrip("\ufeff")).rstrip("\x1a")
