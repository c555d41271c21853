"""The answers that a case gives in a server's place."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, Self

from sayso.config.problem import choose_from
from sayso.contracts.messages import ToolReply
from sayso.contracts.rulebook import Rulebook
from sayso.contracts.tool import Tool
from sayso.language.diagnostics import ParseError
from sayso.language.eval.evaluator import ToolCall, evaluate
from sayso.language.values import lower

_KEYS = ("$result", "$error", "$status", "$lost")


@dataclass(frozen=True, slots=True)
class Canned:
    result: Any = None
    error: str | None = None
    status: int | None = None
    is_lost: bool = False

    @classmethod
    def of(cls, data: Any) -> Self:
        """Data is the result itself, unless all its keys start with `$`. Raises `ValueError`."""
        if not (isinstance(data, dict) and data and all(key.startswith("$") for key in data)):
            return cls(data)
        for key in data.keys() - _KEYS:
            raise ValueError(f"there is no {key}. {choose_from(key, _KEYS)}")
        status = data.get("$status")
        if status is not None and not (isinstance(status, int) and 200 <= status <= 599):
            raise ValueError("$status must be an HTTP status, such as 404")
        is_error = "$error" in data or (status or 0) >= HTTPStatus.MULTIPLE_CHOICES
        error = str(data.get("$error") or "it was refused") if is_error else None
        return cls(data.get("$result"), error, status, bool(data.get("$lost")))

    def reply(self, tool: Tool) -> ToolReply:
        """As the tool's kind of server would send it."""
        status = self.status or (400 if self.error else 200) if tool.is_rest else None
        if self.is_lost or (status or 0) >= HTTPStatus.INTERNAL_SERVER_ERROR:
            return ToolReply("lost", self.error or "no answer came", status=self.status)
        if self.error:
            return ToolReply("error", self.error, status=status)
        data = self.result
        text = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
        has_schema = bool(tool.definition and tool.definition.output_schema)
        is_structured = tool.is_rest or (has_schema and isinstance(data, dict))
        return ToolReply("ok", text, data if is_structured else None, status=status)


@dataclass(frozen=True, slots=True)
class CannedRead:
    tool: str
    args: Mapping[str, Any]  # It answers any call that has these, by the server's names.
    answer: Canned


def canned_read(call: str, data: Any, rulebook: Rulebook) -> CannedRead:
    """`call` is `agent.tool`, or `agent.tool(name=value)`. Raises `ValueError`."""
    name = call.partition("(")[0].strip()
    tool = rulebook.tools.get(name)
    if tool is None or tool.is_write:
        hint = choose_from(name, (n for n, each in rulebook.tools.items() if not each.is_write))
        raise ValueError(f"this is no configured read. {hint}")
    found: list[ToolCall] = []
    try:
        evaluate(rulebook.expression(call if "(" in call else f"{call}()"), {}, found.append)
    except ParseError as error:
        raise ValueError(str(error)) from None
    if len(found) != 1 or not all(value.known for value in found[0].args.values()):
        raise ValueError("its arguments must be plain values")
    for each in found[0].args.keys() - tool.parameters.keys():
        raise ValueError(f"it takes no {each}. {choose_from(each, tool.parameters)}")
    args = {tool.server_name(key): lower(value) for key, value in found[0].args.items()}
    return CannedRead(name, args, Canned.of(data))


def answer_to(tool: str, args: Mapping[str, Any], reads: Sequence[CannedRead]) -> Canned | None:
    """Of those that fit, the one that names the most arguments."""
    fitting = (
        read
        for read in reads
        if read.tool == tool and all(k in args and args[k] == v for k, v in read.args.items())
    )
    best = max(fitting, key=lambda read: len(read.args), default=None)
    return best.answer if best else None
