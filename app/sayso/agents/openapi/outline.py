"""What a document says about the service as a whole. Only drafts use it."""

from dataclasses import dataclass
from typing import Any, Self

from sayso.agents.openapi.document import OpenApiDocument
from sayso.agents.openapi.operations import servers_of
from sayso.language.check.types import as_list


@dataclass(frozen=True, slots=True)
class Outline:
    title: str
    servers: list[str]
    tags: dict[str, list[str]]
    """By the operation's name."""

    @classmethod
    def of(cls, document: OpenApiDocument) -> Self:
        root = document.root
        servers = servers_of(root)
        if not servers and (host := _texts(root, "host")):
            scheme = "http" if _texts(root, "schemes") == ["http"] else "https"
            servers = [f"{scheme}://{host[0]}{''.join(_texts(root, 'basePath'))}"]
        tags = {name: _texts(each.node, "tags") for name, each in document.operations.items()}
        return cls("".join(_texts(root.get("info"), "title")), servers, tags)


def _texts(node: Any, key: str) -> list[str]:
    values = as_list(node.get(key)) if isinstance(node, dict) else []
    return [each for each in values if isinstance(each, str)]
