"""What JSON and Python can spell, but a database, a tool or a client cannot be given."""

import re
import sys
from collections.abc import Iterator
from urllib.parse import unquote_to_bytes

from fastapi import HTTPException, Request

MAX_DEPTH = 32

_ODD_CHARACTER = re.compile("[\0\ud800-\udfff]")


def oddities(data: object, place: str, depth: int = 0) -> Iterator[str]:
    """Where each is and what it is, in words that do not quote a value."""
    if isinstance(data, str):
        if found := _ODD_CHARACTER.search(data):
            what = "a NUL character" if found[0] == "\0" else "half of a surrogate pair"
            yield f"{place}: text may not hold {what}"
    elif isinstance(data, int | float):
        if not abs(data) <= sys.float_info.max:  # So written, it is true of NaN too.
            yield f"{place}: a number must be finite, and at most {sys.float_info.max:.1e}"
    elif isinstance(data, dict | list | tuple):
        if depth >= MAX_DEPTH:
            yield f"{place}: data may be nested {MAX_DEPTH} deep"
            return
        for key, item in data.items() if isinstance(data, dict) else enumerate(data):
            yield from oddities(key, f"a key of {place}")
            yield from oddities(item, f"{place}.{str(key)[:60]}", depth + 1)


async def refuse_odd_address(request: Request) -> None:
    scope = request.scope
    for place, raw in ("path", scope.get("raw_path") or b""), ("query", scope["query_string"]):
        try:
            text = unquote_to_bytes(raw).decode()
        except UnicodeError:
            raise HTTPException(422, f"{place}: it is not UTF-8.") from None
        if oddity := next(oddities(text, place), None):
            raise HTTPException(422, f"{oddity}.")
