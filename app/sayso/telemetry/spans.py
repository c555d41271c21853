"""Describes a run's intervals as spans, by OpenTelemetry's conventions for GenAI and MCP.

A span contains only ids, numbers, and names from our code or the configuration. It never contains
text that a person, a model or a server wrote.
"""

import hashlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from sayso.contracts.configuration import Configuration
from sayso.contracts.rulebook import Rulebook
from sayso.core import events as e
from sayso.core.models.calls import unpriced_calls
from sayso.core.outcomes import Outcome
from sayso.core.state import RunState
from sayso.telemetry.timeline import Interval, ending, handoffs, verdict_of

Attributes = dict[str, str | int | float | bool | list[str] | None]

GATES = ("feasibility", "safety", "authorization")
ERROR_OUTCOMES = (Outcome.VERIFIED_FAILURE, Outcome.UNKNOWN, Outcome.EXECUTION_BLOCKED)
_GENERATED_ID = re.compile(r"con_[0-9a-f]{24}")


@dataclass(slots=True)
class SpanData:
    name: str
    attributes: Attributes = field(default_factory=dict)
    error: str | None = None  # The error's class, never its text.
    is_client: bool = False
    part: str = ""  # Distinguishes the spans of one interval.


def span_id(run_id: str, seq: int, part: str = "") -> int:
    """The id is deterministic, so any process can refer to a span that another one will send."""
    return int.from_bytes(hashlib.sha256(f"{run_id}/{seq}/{part}".encode()).digest()[:8]) or 1


class SpanDescriber:
    def __init__(self, configuration: Configuration, blind: Callable[..., bytes]) -> None:
        self._blind = blind
        self.configure(configuration)

    def configure(self, configuration: Configuration) -> None:
        self._configuration, self._tools = configuration, Rulebook.of(configuration, {}).tools

    def shared(self, run: RunState) -> Attributes:
        """Returns the attributes that every span of the run has."""
        conversation = run.start.conversation_id
        if not _GENERATED_ID.fullmatch(conversation):  # A client's id may be a phone number.
            conversation = self._blind("telemetry", run.start.user.id, conversation).hex()[:32]
        return {"sayso.run.id": run.id, "gen_ai.conversation.id": conversation}

    def spans(self, run: RunState, interval: Interval) -> Iterator[SpanData]:
        end = interval.closed.event
        match event := interval.opened.event:
            case e.Started():
                yield _run(run)
            case e.Planned():
                attrs = _own(version=event.version, source=event.source, steps=len(event.steps))
                yield SpanData("plan", attrs)
            case e.Verified():
                yield from (_gate(gate, event) for gate in GATES)
            case e.Prompted():
                yield _model(event, end)
            case e.Critiqued():
                defects = sorted({finding.defect for finding in event.findings})
                attrs = _own(stage=event.stage, defects=[*defects], dropped=event.dropped)
                yield SpanData("critique", attrs, None if event.usable else "unusable")
            case e.Called():
                yield self._call(event, end)
            case e.Intended():
                verdict = verdict_of(interval) or "withdrawn"
                attrs = _own(step=event.step, verdict=verdict, undo=event.undoes is not None)
                yield SpanData(f"write {event.tool}", attrs, None if verdict == "PASS" else verdict)
            case e.ReadBack():
                yield SpanData("read_back", _own(step=event.step, finding=event.finding))
            case e.Waiting():
                attrs = _own(approver=event.by, ending=ending(interval))
                yield SpanData(f"wait {event.wait}", attrs)
            case e.Checked():
                yield SpanData("check", _own(step=event.step, layer=event.layer), event.status)
            case e.Recovered():
                codes = sorted({each.code for each in event.diagnostics})
                attrs = _own(step=event.step, action=event.action, codes=codes)
                yield SpanData(f"recovery {event.failure_class}", attrs)
            case e.Resumed():
                yield SpanData("takeover")

    def _call(self, called: e.Called, end: e.Event) -> SpanData:
        tool = self._tools.get(called.tool)
        name = tool.server_tool if tool else called.tool
        attrs = _own(
            tool=called.tool, step=called.step, purpose=called.purpose, attempt=called.attempt
        )
        attrs |= {
            "mcp.method.name": "tools/call",
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.id": called.id,
        }
        if tool:
            agent = self._configuration.agents[tool.agent]
            attrs["network.transport"] = "pipe" if agent.command else "tcp" if agent.url else None
        reply = end.reply if isinstance(end, e.Answered) else "interrupted"
        error = {"ok": None, "error": "tool_error"}.get(reply, reply)
        return SpanData(f"tools/call {name}", attrs, error, is_client=True)


def _model(prompted: e.Prompted, end: e.Event) -> SpanData:
    attrs = _own(role=prompted.model_role, step=prompted.step)
    attrs["gen_ai.operation.name"] = "chat"
    if not isinstance(end, e.Replied):
        return SpanData("chat", attrs, "interrupted", is_client=True)
    provider, _, model = end.model.partition(":")
    attrs |= {
        "gen_ai.provider.name": provider,
        "gen_ai.request.model": model,
        "gen_ai.usage.input_tokens": end.input_tokens,
        "gen_ai.usage.output_tokens": end.output_tokens,
        "sayso.cost_usd": end.cost_usd,
    }
    return SpanData(f"chat {model}", attrs, "model_error" if end.error else None, is_client=True)


def _run(run: RunState) -> SpanData:
    assert run.end
    attrs = _own(
        mode=run.start.request.mode,
        outcome=run.end.outcome.value,
        verdict=run.end.verdict.status if run.end.verdict else None,
        handoffs=handoffs(run),
        cost_usd=None if unpriced_calls(run) else run.cost_usd,
        undo_of=run.start.undo_of,
    )
    attrs |= {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "sayso"}
    error = run.end.outcome.value if run.end.outcome in ERROR_OUTCOMES else None
    return SpanData("invoke_agent sayso", attrs, error)


def _gate(gate: str, verified: e.Verified) -> SpanData:
    found = [each for each in verified.diagnostics if each.gate == gate]
    refusal = next((each.code for each in found if each.severity == "error"), None)
    codes = sorted({each.code for each in found})
    return SpanData(f"gate {gate}", _own(codes=codes), refusal, part=gate)


def _own(**attrs: str | int | float | bool | list[str] | None) -> Attributes:
    """Sayso's own attributes, which have the prefix `sayso.`."""
    return {f"sayso.{name}": value for name, value in attrs.items() if value != []}
