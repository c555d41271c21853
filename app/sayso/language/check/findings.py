"""Collects the output of one pass of the checker: a plan's steps and its diagnostics."""

from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import NamedTuple

from sayso.language.check.abstract_values import (
    NOT_KNOWN,
    AbstractValue,
    Influence,
    Point,
    influence_of,
)
from sayso.language.check.types import ANY, Signature, Type
from sayso.language.check.typing_rules import NoSuchField, mismatch
from sayso.language.diagnostics import Diagnostic, Severity, suggest
from sayso.language.eval.expressions import Env, Interpreter
from sayso.language.eval.scheduling import NoCalls
from sayso.language.limits import FUEL, EvaluationError, Fuel
from sayso.language.syntax import tree
from sayso.language.syntax.model_steps import field_type
from sayso.language.values import UNKNOWN, Origin, Value, lower, parts_of

_UNDO = Signature({}, frozenset(), ANY, write=True)
_MAX_DIAGNOSTICS = 100
_MAX_AGENTS_SHOWN = 20


class CheckedStep(NamedTuple):
    """A tool call in a plan's source. In a loop, one step may run many times."""

    id: str
    tool: str
    args: Mapping[str, Value]
    """A part that is not constant is an unknown, with its source steps and its possible marks."""
    sources: Mapping[str, str]
    spread: bool
    """Whether a `**` adds arguments whose names are not known."""
    line: int
    rank: int
    """Its position in evaluation order, where a call comes after those in its arguments."""
    depends_on: tuple[str, ...]
    """The steps that its arguments and conditions read directly."""
    conditional: bool
    repeated: bool
    steered: bool
    """Whether a condition, filter or early exit that affects it may read untrusted text."""
    can_fail_after: bool
    """Whether a call or a check may follow it."""


@dataclass(frozen=True)
class CheckResult:
    steps: tuple[CheckedStep, ...]
    diagnostics: tuple[Diagnostic, ...]


def _number(step: str) -> int:
    return int(step[1:])


def _record(call: tree.ToolCallExpr, untrusted: bool) -> Type:
    """The result type of `extract` or `delegate`: exactly the fields that the call asks for."""
    wanted = next(keyword.value for keyword in call.keywords if keyword.name == "fields")
    assert isinstance(wanted, tree.Constant), "the parser admits only literal types"
    fields = {name: field_type(text, untrusted) for name, text in lower(wanted.value).items()}
    return Type(frozenset({"dict"}), untrusted, fields)


def _is_call_result(node: tree.Expr, at: Point) -> bool:
    """Whether it is a call's result or a field of one, which constant folding cannot know."""
    while type(node) is tree.Index and type(node.key) is tree.Constant:
        node = node.source
    if type(node) is tree.Name and (inferred := at.names.get(node.name)):
        return inferred.value.data is UNKNOWN and not inferred.value.origin.marked
    return type(node) is tree.ToolCallExpr


class Findings:
    def __init__(
        self, signature_of: Callable[[str], Signature | None], tools: Collection[str], folds: bool
    ) -> None:
        self.tools = tools
        self.latest: frozenset[str] = frozenset()
        self._signature_of = signature_of
        self._folding = Fuel(FUEL // 4 if folds else 0)
        self._steps: dict[str, CheckedStep] = {}
        self._followed: set[str] = set()
        self._diagnostics: dict[Diagnostic, None] = {}

    def scratch(self) -> "Findings":
        """A copy for a trial pass from this point, whose findings are discarded."""
        scratch = Findings(self._signature_of, (), folds=False)
        scratch.latest = self.latest
        return scratch

    @property
    def checked(self) -> CheckResult:
        steps = (self._steps[step] for step in sorted(self._steps, key=_number))
        return CheckResult(
            tuple(s if s.id in self._followed else s._replace(can_fail_after=False) for s in steps),
            tuple(sorted(self._diagnostics, key=lambda found: found.line or 0)),
        )

    @property
    def is_full(self) -> bool:
        return len(self._diagnostics) >= _MAX_DIAGNOSTICS

    def report(
        self,
        code: str,
        message: str,
        line: int,
        hint: str | None,
        step: str | None = None,
        severity: Severity = "error",
    ) -> None:
        if not self.is_full or (severity == "error" and not self.has_error()):
            found = Diagnostic("feasibility", code, severity, message, line, step, hint)
            self._diagnostics[found] = None

    def has_error(self, line: int | None = None) -> bool:
        return any(d.severity == "error" and line in (None, d.line) for d in self._diagnostics)

    def reporting(self, node: tree.Node, at: Point, *operands: AbstractValue) -> "_ErrorReporter":
        """Report the block's type error, unless given values cause it in code that they skip."""
        return _ErrorReporter(self, node.line, at.live or not influence_of(operands).given)

    def fold(self, node: tree.Expr, at: Point) -> Value:
        """Constant folding: as much of the expression's value as is known before the plan runs."""
        if self._folding.left > 0 and type(node) is tree.Constant:
            return node.value
        if self._folding.left <= 0 or _is_call_result(node, at):
            return NOT_KNOWN
        scope = dict.fromkeys(tree.free_names(node), NOT_KNOWN)
        for name in scope:
            if (bound := at.names.get(name)) and (at.live or not bound.influence.given):
                scope[name] = bound.value
        try:
            return Interpreter(scope, NoCalls(), self._folding).value(node, Env({}, ""))
        except EvaluationError:
            return NOT_KNOWN

    def may_fail(self) -> None:
        """Record an operation that may fail (a call, check or replan) after the latest steps."""
        self._followed |= self.latest
        self.latest = frozenset()

    def call(
        self, node: tree.ToolCallExpr, operands: list[AbstractValue], at: Point, may_write: bool
    ) -> AbstractValue:
        """Record a step, given its arguments' abstract values, and return that of its result."""
        is_model_step = node.tool in tree.MODEL_STEPS
        signature = None if is_model_step else self._signature(node, may_write)
        args: dict[str, Value] = {}
        sources: dict[str, str] = {}
        spread = untrusted = False
        for keyword, inferred in zip(node.keywords, operands, strict=True):
            untrusted |= inferred.type.untrusted
            value = self._marked(self.fold(keyword.value, at), inferred)
            if keyword.name:
                args[keyword.name], sources[keyword.name] = value, keyword.text
                if signature and (wanted := signature.parameters.get(keyword.name)):
                    self._check_argument(node, keyword.name, inferred, wanted, at)
            elif isinstance(value.data, dict) and not any(k.origin.marked for k in value.data):
                named = {str(key.data): part for key, part in value.data.items()}
                args |= named
                sources |= {name: f"{keyword.text}[{name!r}]" for name in named}
            else:
                spread = True
        passed = influence_of(operands)
        influence = passed | at.when
        self._steps[node.step] = CheckedStep(
            id=node.step,
            tool=node.tool,
            args=args,
            sources=sources,
            spread=spread,
            line=node.line,
            rank=len(self._steps),
            # In a loop, it may also read an earlier iteration of itself or of a later step.
            depends_on=tuple(sorted(influence.steps & self._steps.keys(), key=_number)),
            conditional=at.branches > 0,
            repeated=at.repeated,
            steered=influence.steered,
            can_fail_after=True,  # `checked` corrects this once the whole plan has been seen.
        )
        self.may_fail()
        self.latest = frozenset({node.step})
        steered = passed.steered or untrusted
        if is_model_step:
            untrusted |= node.tool == tree.DELEGATE
            returns, steered = _record(node, untrusted), steered or untrusted
        elif untrusted and signature and signature.returns_for_untrusted:
            returns = signature.returns_for_untrusted
        else:
            returns = signature.returns if signature else ANY
        return AbstractValue(returns, Influence(self.latest, steered))

    def unknown_agent(self, agent: str, tool: str, line: int) -> None:
        if self.is_full and self.has_error():
            return
        agents = sorted({name.partition(".")[0] for name in self.tools})
        listed = ", ".join(agents[:_MAX_AGENTS_SHOWN]) + ", ..." * (len(agents) > _MAX_AGENTS_SHOWN)
        hint = f"The agents are: {listed}." if agents else "No tool can be called here."
        if suggestion := suggest(f"{agent}.{tool}", self.tools):
            hint = f"{suggestion} {hint}"
        self.report("unknown_tool", f"There is no agent {agent}.", line, hint)

    def _signature(self, node: tree.ToolCallExpr, may_write: bool) -> Signature | None:
        signature = _UNDO if node.tool == tree.UNDO else self._signature_of(node.tool)
        if signature is None:
            hint = None if self.is_full else suggest(node.tool, self.tools)
            hint = hint or "Call only the tools that are listed."
            message = f"There is no tool {node.tool}."
            self.report("unknown_tool", message, node.line, hint, node.step)
        elif signature.write and not may_write:
            message = f"{node.tool} is a write, so it cannot stand inside an expression."
            hint = "Give it a line of its own: result = agent.tool(...). Use for to repeat it."
            self.report("syntax", message, node.line, hint, node.step)
        return signature

    def _check_argument(
        self, node: tree.ToolCallExpr, name: str, inferred: AbstractValue, wanted: Type, at: Point
    ) -> None:
        wrong = mismatch(inferred.type, wanted)
        if wrong and (at.live or not inferred.influence.given):
            where = "" if wrong[1] is wanted else "a part of "
            message = f"{node.tool} needs {wrong[1]} for {where}{name}, and gets {wrong[0]}."
            hint = "Pass the right field, or convert with str(), int() or float()."
            self.report("bad_arguments", message, node.line, hint, node.step)

    def _marked(self, value: Value, inferred: AbstractValue) -> Value:
        """The value, with the inferred origin attached to each of its unknown parts."""
        data = value.data
        if value.known:
            return value
        self._folding.left -= 10
        if value.depth and self._folding.left > 0:
            if isinstance(data, dict):
                return Value({key: self._marked(part, inferred) for key, part in data.items()})
            self._folding.left -= len(parts := parts_of(data))
            return Value([self._marked(part, inferred) for part in parts])
        personal = data is UNKNOWN and value.origin.personal
        return Value(UNKNOWN, Origin(inferred.influence.steps, inferred.type.untrusted, personal))


@dataclass(slots=True)
class _ErrorReporter(AbstractContextManager[object]):
    """This is a class because `contextmanager` would cost more than the typing rules it wraps."""

    findings: Findings
    line: int
    applies: bool

    def __exit__(self, _: object, error: BaseException | None, __: object) -> bool:
        if not isinstance(error, EvaluationError):
            return False
        if self.applies or isinstance(error, NoSuchField):
            self.findings.report(error.code, error.message, self.line, error.hint)
        return True
