"""A journal standing in for the world: it answers the calls that it holds, and no others."""

import json
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, replace

from sayso.audit.archive import PastRun
from sayso.contracts.messages import ResultMarks, ToolReply, digest
from sayso.contracts.tool import Tool
from sayso.core import events as e
from sayso.core.commands import CallTool
from sayso.core.steps.tool_replies import receive


@dataclass(frozen=True)
class _Heard:
    called: e.Called
    answer: e.Answered


class Recording:
    """A read is answered only by one that was made between the same two writes."""

    def __init__(self, past: PastRun) -> None:
        self._tools = past.rulebook.tools
        self._heard: dict[Hashable, list[_Heard]] = defaultdict(list)
        self._asked: dict[Hashable, int] = defaultdict(int)
        self._last_write: str | None = None
        calls: dict[str, tuple[e.Called, Hashable]] = {}
        last_write = None
        for logged in past.journal:
            match logged.event:
                case e.Intended(id=call_id):
                    last_write = call_id
                case e.Called() as called:
                    calls[called.id] = called, _key(last_write, called)
                    if called.id == last_write and called.attempt == 1:
                        self._heard[calls[called.id][1]] = []  # A crash may have cost its answer.
                case e.Answered() as answer:
                    called, key = calls[answer.id]
                    self._heard[key].append(_Heard(called, answer))

    def answer(self, send: CallTool) -> list[e.Event] | None:
        """The journal's reply, judged by the contract in `send`. None if the journal has none."""
        called = send.called
        if send.tool.is_write:
            self._last_write = called.id
        key, use = _key(self._last_write, called), (called.step, called.purpose)
        if key not in self._heard:
            return None
        if not (heard := self._heard[key]):
            return receive(send, ToolReply("lost", "Sayso stopped before the answer came"), 0)
        # The same read for the same use, in order; after the last, the world stands still.
        own = [each for each in heard if (each.called.step, each.called.purpose) == use] or heard
        answer = own[min(self._asked[key, use], len(own) - 1)].answer
        self._asked[key, use] += 1
        events = self._receive(send, answer)
        return events and [_with_findings(event, answer) for event in events]

    def _receive(self, send: CallTool, answer: e.Answered) -> list[e.Event] | None:
        if answer.reply != "ok" and answer.result is None:
            return receive(send, ToolReply(answer.reply, answer.error or ""), answer.ms)
        then, now, result = self._tools.get(send.tool.name), send.tool, answer.result
        parsed_by = then.contract.parse if then else None
        if parsed_by is None and now.contract.parse and isinstance(result, str):
            return receive(send, ToolReply("ok", result), answer.ms)
        if parsed_by != now.contract.parse:
            return None  # The journal holds the result, not the text that it was made from.
        if then and then.output.source == now.output.source:
            return _as_recorded(send, then, answer)
        if parsed_by:
            return receive(replace(send, tool=_without_parse(now)), _reply(answer), answer.ms)
        return receive(send, _reply(answer), answer.ms)


def _as_recorded(send: CallTool, then: Tool, answer: e.Answered) -> list[e.Event]:
    """The result is read as it was, so only its marks and `expect` can differ."""
    old, new = then.contract, send.tool.contract
    same_marks = (old.untrusted, old.personal) == (new.untrusted, new.personal)
    # Without the text, a newly marked field that `parse` does not give counts as lost.
    reply = ToolReply("ok", "{}" if same_marks else "", answer.result)
    first, *checks = receive(send, reply, answer.ms, already_read=True)
    assert isinstance(first, e.Answered)
    kept = answer.marks if same_marks else ResultMarks()
    marks = ResultMarks(
        untrusted=(*kept.untrusted, *first.marks.untrusted),
        personal=(*kept.personal, *first.marks.personal),
        maybe_row=answer.marks.maybe_row,
    )
    return [first.model_copy(update={"marks": marks}), *checks]


def _reply(answer: e.Answered) -> ToolReply:
    """A reply that gives this result, and that a new `returns` reads as it would the real one."""
    result = answer.result
    if isinstance(result, str):
        return ToolReply("ok", result, blocks=None if result else ())
    is_structured = isinstance(result, dict) and list(result) == ["result"]
    return ToolReply("ok", json.dumps(result), result if is_structured else None)


def _with_findings(event: e.Event, then: e.Answered) -> e.Event:
    """Detection is not run again, and a model's plan may use the placeholders that it gave."""
    if not isinstance(event, e.Answered):
        return event
    personal = tuple(dict.fromkeys((*then.personal, *event.personal)))
    return event.model_copy(update={"personal": personal})


def _key(last_write: str | None, called: e.Called) -> Hashable:
    return last_write, called.tool, digest(called.args)


def _without_parse(tool: Tool) -> Tool:
    contract = tool.contract.model_copy(update={"parse": None})
    return Tool(**dict(tool.model_dump(), contract=contract, definition=None))
