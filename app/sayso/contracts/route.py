"""How a tool of a REST service becomes an HTTP request."""

from typing import Literal

from sayso.contracts.contract import Frozen

READ_METHODS = frozenset({"GET", "HEAD", "OPTIONS"})

Location = Literal["path", "query", "header", "cookie", "field", "body"]
"""A `field` is one of the body's top-level fields, and `body` is the whole of it."""


class Encoding(Frozen):
    """How a value is written in a URL, a header or a form."""

    style: str = "form"
    """One of OpenAPI's styles, `tabDelimited`, `json` or `file`."""
    explode: bool = True


class Parameter(Encoding):
    location: Location
    name: str
    """Its name in the request. The argument's name differs only if two parameters share one."""


class Body(Frozen):
    media_type: str
    optional: bool = False
    """Whether a call that gives no field sends no body, rather than an empty one."""
    encodings: dict[str, Encoding] = {}
    """For a form's fields."""


class Route(Frozen):
    method: str
    """In upper case."""
    path: str
    """The document's template, such as `/orders/{id}`."""
    base_path: str = ""
    """What the document puts between the agent's `url` and `path`."""
    arguments: dict[str, Parameter] = {}
    body: Body | None = None
    accept: str | None = None
    statuses: tuple[int, ...] = ()
    """The 2xx statuses that the document lists."""


def is_json(media_type: str) -> bool:
    return media_type.partition(";")[0].strip().lower().endswith(("/json", "+json"))
