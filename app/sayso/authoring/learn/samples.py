"""A sample is one real write, with the replies of the reads around it.

Any expression can be evaluated against those replies again, so one write tests many contracts.
"""

import re
import secrets
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from sayso.authoring.drill.direct_client import Scope, request_key
from sayso.authoring.drill.mutations import ValuePath
from sayso.authoring.learn.data import Keys
from sayso.contracts.messages import ToolReply
from sayso.contracts.tool import Tool
from sayso.language.diagnostics import ParseError
from sayso.language.eval.evaluator import CallFailure, ToolCall, evaluate
from sayso.language.values import Value, lift, lower, now_at, truthy, unknown
from sayso.policy.context import CallContext, PolicyContext

Reads = dict[str, Value | CallFailure]  # By `key_of`.
FORBIDDEN = 403
_NOT_SENT = ToolReply("unsent")


@dataclass(eq=False)
class Sample:
    tool: Tool
    args: dict[str, Any]  # As a plan gives them.
    scope: dict[str, Value]  # `args` and `call`, and `result` once there is one.
    fresh: frozenset[str] = frozenset()  # The tokens that no earlier write has sent.
    varied: frozenset[Keys] = frozenset()
    parents: "list[Sample]" = field(default_factory=list)  # The writes that made what it names.
    repeats: "Sample | None" = None  # The same write, made just before.
    restores: bool = False  # It only writes back what an earlier write of the same tool changed.
    before: Reads = field(default_factory=dict)
    after: Reads = field(default_factory=dict)
    undone: Reads = field(default_factory=dict)  # After a trial of its undo.
    reply: ToolReply = _NOT_SENT
    seconds: float = 0  # How long it took to show.
    wrong: list[tuple[ValuePath, Scope]] = field(default_factory=list)
    """Scopes with one argument changed, whose reads were made too."""
    faked: Value | None = None  # The result of a faked acknowledgement, whose reads were made too.

    @cached_property
    def result(self) -> Any:
        return lower(self.scope["result"])

    @cached_property
    def is_awkward(self) -> bool:
        """Whether it has new text of a kind that servers tend to normalise."""
        return any(token.lower() in self.fresh for token in re.findall("Zq.{5}", repr(self.args)))


def representative(samples: Sequence[Sample]) -> list[Sample]:
    """The few from which conditions are guessed. The guesses are then tested on all."""
    awkward = [each for each in samples if each.is_awkward]
    return list(dict.fromkeys([*awkward[:1], *samples[1::-1]]))


def key_of(call: ToolCall) -> str:
    return request_key("", call.tool, {name: lower(value) for name, value in call.args.items()})


class SampleEvaluator:
    """Evaluates expressions as a run would, on recorded replies."""

    def __init__(self, policy: PolicyContext) -> None:
        self.policy = policy

    def context(self, tool: Tool, args: Mapping[str, Any]) -> CallContext:
        given = {name: lift(value) for name, value in args.items()}
        key, now = secrets.token_hex(16), now_at(time.time())
        return CallContext(self.policy, tool, given, "", key=key, now=now, began=now)

    def with_args(self, sample: Sample, args: Mapping[str, Any]) -> dict[str, Value]:
        """The scope that the sample would have had with these arguments."""
        given = lower(sample.scope["args"]) | dict(args)
        return sample.scope | {"args": lift(given)}

    def outcome(
        self, source: str, scope: Scope, reads: Reads, wanted: list[ToolCall] | None = None
    ) -> Value | CallFailure | None:
        """None if it needs a call that was not recorded. `wanted` gets every call that it needs."""

        def results(call: ToolCall) -> Value | CallFailure | None:
            if wanted is not None:
                wanted.append(call)
            return reads.get(key_of(call))

        with suppress(ParseError):  # A server's odd field names may make it too long.
            names = {**self.policy.names, "result": unknown(), **scope}
            return evaluate(self.policy.rulebook.expression(source), names, results)
        return CallFailure("it is not an expression", answered=False)

    def value(self, source: str, scope: Scope, reads: Reads | None = None) -> Value | None:
        found = self.outcome(source, scope, reads or {})
        return found if isinstance(found, Value) and found.known else None

    def data(self, source: str, scope: Scope, reads: Reads | None = None) -> Any:
        """None also if it has no value."""
        found = self.value(source, scope, reads)
        return None if found is None else lower(found)

    def names(self, source: str) -> frozenset[str]:
        with suppress(ParseError):
            return self.policy.rulebook.expression(source).names
        return frozenset()

    def holds(self, source: str, scope: Scope) -> bool | None:
        found = self.value(source, scope)
        return None if found is None else truthy(found)

    def scope_before(self, keys: Mapping[str, Any], scope: Scope, reads: Reads) -> Scope | None:
        """The scope with a contract's `before`. None if that fails, so that nothing is sent."""
        before = self.value(expression(keys.get("before", "None")), scope, reads)
        return None if before is None else {**scope, "before": before}

    def verdict(
        self, keys: Mapping[str, Any], scope: Scope, before: Reads, after: Reads
    ) -> bool | None:
        """Whether a contract's `ensure` holds between two states. None if it cannot tell."""
        if (known := self.scope_before(keys, scope, before)) is None:
            return None
        if (shown := self.value(expression(keys.get("after", "None")), known, after)) is None:
            return None
        return self.holds(expression(keys["ensure"]), {**known, "after": shown})

    def write_of(self, undo: str, scope: Scope) -> tuple[str, dict[str, Any]] | None:
        """The call that an `undo` would make."""
        wanted: list[ToolCall] = []
        self.outcome(undo, scope, {}, wanted)
        if not wanted:
            return None
        args = {name: lower(value) for name, value in wanted[0].args.items()}
        return wanted[0].tool, args


def expression(key: str | list[str] | dict[str, str]) -> str:
    """The one expression that a contract's key stands for, in any of its forms."""
    if isinstance(key, list):
        return " and ".join(f"({part})" for part in key)
    if isinstance(key, dict):
        return "{" + ", ".join(f'"{name}": ({part})' for name, part in key.items()) + "}"
    return key
