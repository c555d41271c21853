"""One call as the rules see it. Any part may still be unknown."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from sayso.contracts.roles import Permissions, User
from sayso.contracts.rulebook import Rulebook
from sayso.contracts.tool import Tool
from sayso.language.diagnostics import Diagnostic
from sayso.language.eval.evaluator import CallFailure, evaluate
from sayso.language.values import Value, lift, lower, record, truthy, unknown
from sayso.policy.past_calls import PastCall, searchable

GATE_OF = {
    **dict.fromkeys(
        (
            "ungrounded",
            "personal_data",
            "bad_order",
            "precondition",
            "untrusted_input",
            "irreversible",
            "no_rollback",
            "unverifiable",
        ),
        "safety",
    ),
    "forbidden": "authorization",
}


def diagnose(
    code: str,
    message: str,
    hint: str | None = None,
    *,
    line: int | None = None,
    step: str | None = None,
    severity: Literal["error", "warning"] = "error",
) -> Diagnostic:
    return Diagnostic(GATE_OF.get(code, "feasibility"), code, severity, message, line, step, hint)


@dataclass(frozen=True)
class PolicyContext:
    """What stays the same for every call of a run."""

    rulebook: Rulebook
    user: User
    today: str
    words: tuple[str, ...]
    """What the user has said in this conversation."""
    memory: Value = field(default_factory=lambda: record({}))

    @cached_property
    def permissions(self) -> Permissions:
        return self.rulebook.permissions(self.user)

    @cached_property
    def names(self) -> dict[str, Value]:
        return {"user": lift(self.user.model_dump(mode="json")), "today": lift(self.today)}

    @cached_property
    def said(self) -> str:
        return searchable([*self.words, *lower(self.memory).values()])

    def value(self, source: str, scope: Mapping[str, Value]) -> Value | CallFailure:
        """A contract expression that calls no tool."""
        value = evaluate(self.rulebook.expression(source), {**self.names, **scope})
        return unknown() if value is None else value

    def holds(self, source: str, scope: Mapping[str, Value], *, error: bool | None) -> bool | None:
        """A contract's condition: None while unknown, and `error` if it cannot be evaluated."""
        value = self.value(source, scope)
        if isinstance(value, CallFailure):
            return error
        return truthy(value) if value.known else None


@dataclass(frozen=True)
class CallContext:
    setting: PolicyContext
    tool: Tool
    args: Mapping[str, Value]
    step: str
    line: int | None = None
    key: str | None = None
    earlier: Callable[[], Iterable[PastCall]] = tuple
    by_contract: bool = False
    """A contract wrote this call, not a plan, so its arguments are the operator's word."""
    spread: bool = False
    """It may have more arguments than `args`, through a `**` that is not yet known."""

    @cached_property
    def _call(self) -> Value:
        return record({"key": lift(self.key) if self.key else unknown()})

    @cached_property
    def binding(self) -> dict[str, Value | CallFailure]:
        return {
            name: self.setting.value(source, {"call": self._call})
            for name, source in self.tool.bound.items()
        }

    @property
    def full_args(self) -> dict[str, Value]:
        """The arguments as they are sent: the plan's and the bound ones."""
        if not self.tool.bound:
            return dict(self.args)
        bound = {
            name: unknown() if isinstance(value, CallFailure) else value
            for name, value in self.binding.items()
        }
        return {**self.args, **bound}

    @cached_property
    def scope(self) -> dict[str, Value]:
        """The names that every expression of the contract starts from."""
        args = unknown() if self.spread else record(self.tool.defaults | self.full_args)
        return {"args": args, "call": self._call}

    @cached_property
    def lock(self) -> Value | CallFailure | None:
        source = self.tool.contract.lock
        return self.setting.value(source, self.scope) if source else None

    def as_fact(self, *, sure: bool) -> PastCall:
        """This call, as a later one will look back on it."""
        args = self.full_args
        unknowns = [name for name, value in args.items() if not value.known]
        return PastCall(
            tool=self.tool.name,
            state="planned" if sure else "possible",
            args=self.tool.for_server({name: v for name, v in args.items() if v.known}),
            unknown=tuple(
                map(self.tool.server_name, self.tool.parameters if self.spread else unknowns)
            ),
            # To know an id before the write that makes it is to have invented it.
            text="" if self.tool.is_write else None,
        )

    def error(self, code: str, message: str, hint: str | None = None) -> Diagnostic:
        return diagnose(code, message, hint, line=self.line, step=self.step)

    def warning(self, code: str, message: str, hint: str | None = None) -> Diagnostic:
        return diagnose(code, message, hint, line=self.line, step=self.step, severity="warning")
