"""Fills in a path's template, so that no argument can lead to another resource or operation."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from urllib.parse import quote, unquote

from sayso.agents.openapi.document import Operation
from sayso.agents.openapi.errors import BadArgument
from sayso.agents.openapi.parameters import PLACEHOLDER
from sayso.contracts.route import Route

_DOTS = re.compile(r"(?:^|[/\\])\.\.?(?:$|[/\\;])")


def require_segment(text: str) -> str:
    """Takes escaped text. Servers and proxies resolve dots and merge slashes, even escaped ones."""
    plain = unquote(text)
    if "" in plain.split("/"):
        raise BadArgument("is empty, or has a `/` with nothing on one side, which changes the path")
    if _DOTS.search(plain):
        raise BadArgument("has `.` or `..` as a part, which changes the path")
    return text


class Paths:
    """The templates of all of a document's operations, whether they are tools or not."""

    def __init__(self, operations: Iterable[Operation]) -> None:
        self._templates = defaultdict[tuple[str, int], list[list[str]]](list)
        for each in operations:
            segments = _segments(each.path)
            self._templates[each.method, len(segments)].append(segments)

    def fill(self, route: Route, values: Mapping[str, str]) -> str:
        """`values` are escaped already. Some documents tell operations apart by a `#` or a `?`."""
        template = re.split(r"[#?]", route.path)[0]
        pieces = PLACEHOLDER.split(template)
        pieces[0::2] = (quote(each, safe="/%:@!$&'()*+,;=") for each in pieces[0::2])
        pieces[1::2] = (values[name] for name in pieces[1::2])
        path = "".join(pieces)
        if _DOTS.search(unquote(path)) or self._is_anothers(route, unquote(path)):
            raise BadArgument("its arguments would make the path that of another operation")
        return path

    def _is_anothers(self, route: Route, path: str) -> bool:
        """Many servers undo `%2F` before routing, and prefer `/orders/all` to `/orders/{id}`."""
        own, sent = _segments(route.path), path.rstrip("/").split("/")
        for other in self._templates.get((route.method, len(sent)), ()):
            if other != own and all(map(_fits, other, sent)):
                pairs = zip(other, own, strict=False)
                if len(own) != len(sent) or any(_fixed(a) > _fixed(b) for a, b in pairs):
                    return True
        return False


def _segments(template: str) -> list[str]:
    return PLACEHOLDER.sub("{}", re.split(r"[#?]", template)[0]).rstrip("/").split("/")


def _fixed(segment: str) -> int:
    return len(segment.replace("{}", ""))


def _fits(segment: str, text: str) -> bool:
    if "{}" not in segment:
        return segment == text
    first, *middle, last = segment.split("{}")
    position = len(first)
    for piece in middle:
        if (position := text.find(piece, position + 1)) < 0:
            return False
        position += len(piece)
    return text.startswith(first) and text.endswith(last) and position + len(last) < len(text)
