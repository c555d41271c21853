"""The HTTP headers that repeat parts of a message. A client on stdio sends none of them."""

from typing import Any

from mcp.shared import inbound
from mcp_types import PROTOCOL_VERSION_META_KEY

Message = dict[str, Any]


def stated_version(request: Message) -> Any:
    """Since the 2026 protocol, every request states its version. Before, `initialize` set it."""
    meta = request.get("params", {}).get("_meta")
    return meta.get(PROTOCOL_VERSION_META_KEY) if isinstance(meta, dict) else None


class McpHeaders:
    def __init__(self) -> None:
        self._negotiated: str | None = None
        self._mirrored: dict[str, dict[tuple[str, ...], str]] = {}  # Arguments, by tool.

    def of(self, request: Message) -> dict[str, str]:
        method, params = request["method"], request.get("params", {})
        if (version := stated_version(request)) is None:
            is_known = self._negotiated and method != "initialize"
            return {inbound.MCP_PROTOCOL_VERSION_HEADER: str(self._negotiated)} if is_known else {}
        plain = {inbound.MCP_PROTOCOL_VERSION_HEADER: version, inbound.MCP_METHOD_HEADER: method}
        if isinstance(name := params.get(inbound.NAME_BEARING_METHODS.get(method)), str):
            plain[inbound.MCP_NAME_HEADER] = name
        headers = {key: inbound.encode_header_value(str(value)) for key, value in plain.items()}
        if mirrored := self._mirrored.get(str(name)):
            headers |= inbound.mcp_param_headers(mirrored, params.get("arguments") or {})
        return headers

    def learn(self, request: Message, answer: Message) -> None:
        match request["method"], answer.get("result"):
            case "initialize", {"protocolVersion": str(version)}:
                self._negotiated = version
            case "tools/list", {"tools": list(tools)}:
                for tool in tools:
                    self._mirrored[tool["name"]] = inbound.x_mcp_header_map(tool["inputSchema"])
