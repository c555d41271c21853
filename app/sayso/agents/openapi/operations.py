"""Describes an operation as a tool: its arguments, its result and its route."""

import re
from collections import Counter
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from sayso.agents.openapi.bodies import RequestBody, request_body, responses
from sayso.agents.openapi.document import Node, OpenApiDocument, Operation
from sayso.agents.openapi.errors import BadOperation
from sayso.agents.openapi.parameters import PLACEHOLDER, encoding_of, parameters_of, schema_of
from sayso.agents.openapi.schemas import MAX_SIZE, SchemaConverter, clipped
from sayso.contracts.configuration import Agent
from sayso.contracts.messages import ToolDefinition
from sayso.contracts.route import Parameter, Route
from sayso.language.check.types import as_list
from sayso.language.syntax.parser import identifier

MAX_PARAMETERS = 500
MAX_DESCRIPTION = 1000

_PORTABLE_NAME = re.compile(r"[\w.-]+")  # Model APIs refuse a tool with `$top` or `filter[id]`.

RESERVED_HEADERS = frozenset(
    {"accept", "accept-encoding", "authorization", "connection", "content-encoding"}
    | {"content-length", "content-type", "cookie", "expect", "host", "proxy-authorization"}
    | {"te", "transfer-encoding", "upgrade", "x-http-method-override"}
)
"""These say who calls, or what the request is, so no argument sets them."""


class ToolBuilder:
    def __init__(self, document: OpenApiDocument, agent: Agent) -> None:
        self._document, self._url = document, urlsplit(agent.url or "")
        self._requests = SchemaConverter(document, "request")
        self._responses = SchemaConverter(document, "response")
        headers = {name.lower(): value for name, value in agent.headers.items()}
        self._configured = {
            *(("header", name) for name in RESERVED_HEADERS.union(headers)),
            *(("query", name) for name, _ in parse_qsl(self._url.query, keep_blank_values=True)),
            *(("cookie", name) for name in re.findall(r"([^=;\s]+)=", headers.get("cookie", ""))),
        }

    def definition(self, name: str, operation: Operation) -> ToolDefinition:
        """Raises `BadOperation`."""
        document, node = self._document, operation.node
        if not isinstance(node, dict):
            raise BadOperation("an operation must be a mapping")
        if not operation.path.startswith("/") or _has_dot_segment(operation.path):
            raise BadOperation("its path must start with `/`, and have no `.` or `..` in it")
        if len(parameters := parameters_of(document, operation)) > MAX_PARAMETERS:
            raise BadOperation(f"it has more than {MAX_PARAMETERS} parameters")
        arguments = _Arguments()
        self._add_parameters(arguments, parameters)
        if body := request_body(document, self._requests, node, parameters):
            arguments.add_body(body)
        answers = responses(document, self._responses, node)
        texts = (clipped(node.get(key), MAX_DESCRIPTION) for key in ("summary", "description"))
        return ToolDefinition(
            name=name,
            description="\n\n".join(dict.fromkeys(filter(None, texts))) or None,
            input_schema=arguments.schema,
            output_schema=answers.schema,
            route=Route(
                method=operation.method,
                path=operation.path,
                base_path=self._base_path(operation),
                arguments=arguments.parameters,
                body=body.body if body else None,
                accept=answers.accept,
                statuses=answers.statuses,
            ),
        )

    def _add_parameters(self, arguments: "_Arguments", parameters: list[Node]) -> None:
        offered = [each for each in parameters if self._is_offered(each["in"], each["name"])]
        uses = Counter(each["name"] for each in offered)
        for each in offered:
            location, name = each["in"], each["name"]
            encoding = encoding_of(each, is_swagger=self._document.is_swagger)
            schema = self._requests.convert(schema_of(each), MAX_SIZE // len(offered))
            arguments.add(
                name if uses[name] == 1 or location == "path" else f"{location}_{name}",
                Parameter(location=location, name=name, **encoding.model_dump()),
                schema,
                is_required=location == "path" or each.get("required") is True,
            )

    def _is_offered(self, location: str, name: str) -> bool:
        key = location, name.lower() if location == "header" else name
        return location not in ("body", "formData") and key not in self._configured

    def _base_path(self, operation: Operation) -> str:
        """A `url` with no path takes the document's, unless that is stated for another host."""
        root = self._document.root
        general = servers_of(root) or [f"//{root.get('host') or ''}{root.get('basePath') or ''}"]
        own = servers_of(operation.node) or servers_of(operation.path_item)
        try:
            hosts = {None, self._url.hostname, *(urlsplit(each).hostname for each in general)}
            servers = [urlsplit(each) for each in own or general]
        except ValueError:
            servers = []
        if servers and all(each.hostname not in hosts for each in servers):
            raise BadOperation(f"it is served by another host, {str(servers[0].hostname)[:100]}")
        paths = [each.path for each in servers if each.hostname in (None, self._url.hostname)]
        if self._url.path.strip("/") or not paths or _has_dot_segment(paths[0]):
            return ""
        return quote(f"/{paths[0].strip('/')}".rstrip("/"), safe="/%:@")


class _Arguments:
    def __init__(self) -> None:
        self.parameters: dict[str, Parameter] = {}
        self.schema: Node = {"type": "object", "properties": {}}

    def add(self, name: str, parameter: Parameter, schema: Node, *, is_required: bool) -> None:
        name = name if _PORTABLE_NAME.fullmatch(name) else identifier(name)
        while name in self.parameters:
            name += "_"
        self.parameters[name], self.schema["properties"][name] = parameter, schema
        if is_required:
            self.schema.setdefault("required", []).append(name)

    def add_body(self, stated: RequestBody) -> None:
        required = () if stated.body.optional else stated.schema.get("required", ())
        if stated.fields is None or not self.parameters.keys().isdisjoint(
            [*stated.fields, *required]
        ):
            if parameter := self.parameters.pop("body", None):
                self._rename("body", parameter)
            whole = Parameter(location="body", name="body")
            self.add("body", whole, stated.schema, is_required=stated.is_required)
            return
        unlisted: dict[str, Node] = {name: {} for name in required if name not in stated.fields}
        for name, schema in (stated.fields | unlisted).items():
            self.add(
                name, Parameter(location="field", name=name), schema, is_required=name in required
            )
        if others := stated.schema.get("additionalProperties"):
            self.schema["additionalProperties"] = others

    def _rename(self, name: str, parameter: Parameter) -> None:
        if is_required := name in self.schema.get("required", ()):
            self.schema["required"].remove(name)
        schema = self.schema["properties"].pop(name)
        self.add(f"{parameter.location}_{name}", parameter, schema, is_required=is_required)


def servers_of(node: Node) -> list[str]:
    listed = (each for each in as_list(node.get("servers")) if isinstance(each, dict))
    return [_with_defaults(str(each.get("url", "")), each.get("variables")) for each in listed]


def _with_defaults(url: str, variables: Any) -> str:
    def default(found: re.Match[str]) -> str:
        variable = variables.get(found[1]) if isinstance(variables, dict) else None
        return str(variable.get("default", "")) if isinstance(variable, dict) else ""

    return PLACEHOLDER.sub(default, url)


def _has_dot_segment(path: str) -> bool:
    return not {".", ".."}.isdisjoint(unquote(path).split("/"))
