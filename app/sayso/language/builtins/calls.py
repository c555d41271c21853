"""Resolves a call to a built-in or a method and validates its arguments, for check and eval."""

from collections.abc import Collection, Sequence

from sayso.language.builtins.functions import BUILTINS, Builtin
from sayso.language.builtins.methods import ALTERNATIVES, METHODS, Method
from sayso.language.diagnostics import suggest
from sayso.language.limits import EvaluationError
from sayso.language.syntax import tree
from sayso.language.values import Value

_ALTERNATIVES = {
    "print": "Use answer(text).",
    "filter": "Use a comprehension: [x for x in items if ...].",
    "map": "Use a comprehension: [... for x in items].",
    "iter": "Use items[0], or next((x for x in items), None).",
    "format": "Use an f-string.",
    "repr": 'Use f"{value!r}".',
    "getattr": "Use value.get(name, default).",
    "hasattr": "Use name in value.",
}


def builtin_of(call: tree.BuiltinCall, as_statement: bool = False) -> Builtin:
    """The built-in that is called. Raises `EvaluationError` if it is unknown or misused."""
    builtin = BUILTINS.get(call.name)
    if builtin is None:
        callables = [*BUILTINS, tree.UNDO, *tree.MODEL_STEPS]
        hint = _ALTERNATIVES.get(call.name) or suggest(call.name, callables)
        hint = hint or f"Call a tool as agent.tool(...), or one of: {', '.join(BUILTINS)}."
        raise EvaluationError(f"There is no built-in {call.name}.", "unknown_name", hint)
    if builtin.returns is None and not as_statement:
        message = f"{call.name}() has no value."
        raise EvaluationError(message, "bad_arguments", "Put it on a line of its own.")
    names = [keyword.name for keyword in call.keywords] + (["key"] if call.key else [])
    spread = any(isinstance(arg, tree.Spread) for arg in call.args)
    miscounted = not spread and not _has_valid_count(builtin, len(call.args), names)
    if miscounted or (spread and not builtin.run) or not _accepts_keywords(builtin.keywords, names):
        raise usage_error(call.name)
    return builtin


def require_count(name: str, args: Sequence[Value], names: Collection[str]) -> None:
    """Check the number of arguments again, now that any `*` has been expanded."""
    if not _has_valid_count(BUILTINS[name], len(args), names):
        raise usage_error(name)


def _has_valid_count(builtin: Builtin, count: int, names: Collection[str | None]) -> bool:
    least, most = builtin.arity
    named = len(names) if most == 2 and count else 0
    return least <= count + named <= most


def _accepts_keywords(known: Collection[str] | None, names: Collection[str | None]) -> bool:
    return known is None or all(name in known for name in names)


def usage_error(name: str) -> EvaluationError:
    message = f"{name}() does not take these arguments."
    return EvaluationError(message, "bad_arguments", f"Write {BUILTINS[name].usage}.")


def method_of(call: tree.MethodCall) -> Method:
    """The method that is called. Raises `EvaluationError` if it is unknown or misused."""
    method = METHODS.get(call.name)
    if method is None:
        hint = ALTERNATIVES.get(call.name) or suggest(call.name, METHODS)
        hint = hint or "A field is read without brackets, and a tool is called on its agent."
        raise EvaluationError(f"There is no method {call.name}.", "unknown_name", hint)
    spread = any(isinstance(arg, tree.Spread) for arg in call.args)
    names = [keyword.name for keyword in call.keywords]
    miscounted = spread or not method.least <= len(call.args) <= method.most
    if miscounted or not _accepts_keywords(method.keywords, names):
        count = f"{method.least} to {method.most}" if method.most > method.least else method.most
        message = f".{call.name}() does not take these arguments."
        raise EvaluationError(message, "bad_arguments", f"Pass {count}, by position.")
    return method
