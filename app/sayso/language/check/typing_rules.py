"""The result type of each operation. A rule raises `EvaluationError` if it is certain to fail."""

from collections.abc import Mapping, Sequence

from sayso.language.builtins import time_arithmetic
from sayso.language.builtins.calls import usage_error
from sayso.language.builtins.functions import Builtin
from sayso.language.builtins.methods import Method
from sayso.language.builtins.operators import TIME_HINT
from sayso.language.builtins.sql import dialect_of
from sayso.language.check.abstract_values import (
    NO_INFLUENCE,
    AbstractValue,
    Influence,
    influence_of,
)
from sayso.language.check.types import (
    COLLECTIONS,
    ITERABLES,
    NOTHING,
    NUMBERS,
    TIMES,
    Type,
    any_untrusted,
    anything,
    collection_of,
    dict_of,
    scalar,
    tuple_of,
    union,
)
from sayso.language.diagnostics import suggest
from sayso.language.limits import EvaluationError
from sayso.language.syntax import tree

DICT = frozenset({"dict"})
SEQUENCES = frozenset({"str", "list", "tuple"})
_MAX_FIELDS_SHOWN = 12


class NoSuchField(EvaluationError):
    """A tool's schema rules the field out, so the error is reported even in unreachable code."""


def type_error(what: str, *types: Type) -> EvaluationError:
    message = f"{what} does not work on {' and '.join(map(str, types))}."
    hint = "Pick the right field, or convert with str(), int() or float()."
    if any(type_.kinds and type_.kinds <= TIMES for type_ in types):
        hint = TIME_HINT
    return EvaluationError(message, "bad_arguments", hint)


def require(kinds: frozenset[str], type_: Type, what: str) -> None:
    if type_.cannot_be(kinds):
        raise type_error(what, type_)


def field_type(source: Type, name: str) -> Type:
    if not source.exact and "dict" not in source.kinds:
        return anything(source.untrusted)
    if source.cannot_be(DICT):
        has_items = source.kinds & COLLECTIONS
        hint = "Pick an item first, or loop over it." if has_items else "Use it as it is."
        raise EvaluationError(f"This {source} has no field {name}.", "unknown_field", hint)
    if "dict" in source.kinds and not source.open and name not in source.fields:
        names = [name for name in source.fields if isinstance(name, str)]
        hint = suggest(name, names) or f"Its fields are {', '.join(names[:_MAX_FIELDS_SHOWN])}."
        raise NoSuchField(f"There is no field {name}.", "unknown_field", hint)
    return source.part(name)


def index_type(source: Type, key: object) -> Type:
    """The type of `source[key]`, where the key is None unless it is a constant."""
    if isinstance(key, str):
        return field_type(source, key)
    require(SEQUENCES | DICT, source, "Indexing")
    if isinstance(key, int) and source.kinds == DICT and not source.open:
        return field_type(source, str(key))
    return source.fields[key] if isinstance(key, int) and key in source.fields else source.any_part


def binary_type(left: Type, symbol: str, right: Type) -> Type:
    untrusted, options = left.untrusted or right.untrusted, []
    if left.kinds & NUMBERS and right.kinds & NUMBERS:
        options.append(scalar("int float", untrusted))
    if symbol == "+":
        kinds = left.kinds & right.kinds & SEQUENCES
    elif symbol == "*":
        kinds = frozenset().union(
            *(a.kinds & SEQUENCES for a, b in [(left, right), (right, left)] if b.kinds & NUMBERS)
        )
    else:
        kinds = left.kinds & right.kinds & {"set"} if symbol == "-" else frozenset()
    for kind in kinds:
        if kind == "str":
            options.append(scalar(kind, untrusted))
        else:
            options.append(collection_of(left.item | right.item, kind))
    if left.kinds & TIMES or right.kinds & TIMES:
        results = {
            result
            for (first, operator, second), result in time_arithmetic.RESULTS.items()
            if operator == symbol and first in left.kinds and second in right.kinds
        }
        options += (scalar(result, untrusted) for result in results)
    if not options and left.kinds - {"None"} and right.kinds - {"None"}:
        raise type_error(symbol, left, right)
    return union(options)


def require_comparable(left: Type, symbol: str, right: Type) -> None:
    if symbol in ("in", "not in"):
        require(ITERABLES, right, symbol)
    elif symbol in ("<", "<=", ">", ">=") and right.kinds - {"None"}:
        alike = right.kinds - DICT | (NUMBERS if right.kinds & NUMBERS else frozenset())
        if left.cannot_be(alike):
            raise type_error(symbol, left, right)
    elif symbol in ("==", "!="):
        for time, other in ((left, right), (right, left)):
            if time.kinds and time.kinds <= TIMES and other.cannot_be(time.kinds):
                raise type_error(symbol, left, right)


def with_item(whole: Type, key: Type, name: object, item: Type) -> Type:
    """The type after `whole[key] = item`, where `name` is the key if that is a constant."""
    changed = dict_of({name: item}) if isinstance(name, str) else dict_of({}, key, item)
    kinds = whole.kinds & {"dict", "list"}
    return union([whole, *(changed if kind == "dict" else collection_of(item) for kind in kinds)])


def require_form(call: tree.BuiltinCall) -> None:
    """`attempt` needs a tool call, `next` what Python makes an iterator, and `sql` a dialect."""
    if call.name == "sql" and len(call.args) == 2 and isinstance(call.args[1], tree.Constant):
        dialect_of(call.args[1].value)
    if call.name == "attempt" and not call.calls:
        raise usage_error(call.name)
    if call.name == "next":
        match call.args[0]:
            case tree.Comprehension(kind="generator"):
                return
            case tree.BuiltinCall(name="reversed" | "enumerate" | "zip"):
                return
        raise usage_error(call.name)


def builtin_result(
    name: str,
    builtin: Builtin,
    args: Sequence[AbstractValue],
    named: Mapping[str, AbstractValue],
    sort_key: AbstractValue | None,
) -> AbstractValue:
    """`sort_key` is the result of the `key=` function, if there is one."""
    assert builtin.returns, "builtin_of rejects a statement that is used as a value"
    if args and builtin.takes:
        require(builtin.takes, args[0].type, f"{name}()")
    if name in ("min", "max") and len(args) > 1:
        args = [AbstractValue(collection_of(union(arg.type for arg in args)), influence_of(args))]
    given = [*args, *named.values()]
    type_, choice = builtin.returns(*(inferred.type for inferred in given)), NO_INFLUENCE
    if name in ("min", "max", "sorted"):
        choice = (sort_key or args[0]).read | named.get("reverse", AbstractValue(NOTHING)).read
    elif builtin.data_sized:
        choice = Influence(steered=any_untrusted(inferred.type for inferred in given))
    elif builtin.takes == ITERABLES:
        choice = influence_of(inferred.item for inferred in args)
    return AbstractValue(type_, influence_of(given) | choice)


def method_result(
    name: str, method: Method, source: AbstractValue, args: Sequence[AbstractValue], key: object
) -> AbstractValue:
    """`key` is the first argument, if that is a constant."""
    require(method.receivers, source.type, f".{name}()")
    whole, influence = source.type, influence_of([source, *args])
    untrusted = any_untrusted(inferred.type for inferred in (source, *args))
    match method.returns:
        case "str" | "int" | "bool":
            return AbstractValue(scalar(method.returns, untrusted), influence)
        case "strs" | "parts":
            kind = "list" if method.returns == "strs" else "tuple"
            pieces = collection_of(scalar("str", untrusted), kind)
            return AbstractValue(pieces, influence | Influence(steered=untrusted))
        case "item":
            found = whole.part(key) if isinstance(key, str) else whole.any_part
            default = args[1].type if args[1:] else scalar("None")
            return AbstractValue(found | default, influence | args[0].read)
        case "keys":
            return AbstractValue(collection_of(whole.item), influence)
        case "values":
            return AbstractValue(collection_of(whole.any_part), influence)
        case "pairs":
            return AbstractValue(collection_of(tuple_of(whole.item, whole.any_part)), influence)
    return AbstractValue(whole, influence)


def mismatch(given: Type, wanted: Type) -> tuple[Type, Type] | None:
    """The part of an argument that certainly has the wrong type, and the type that it needs."""
    if given is wanted:
        return None
    kinds = wanted.kinds
    kinds |= {"int", "float"} if kinds & {"int", "float"} else set()
    kinds |= COLLECTIONS if "list" in kinds else set()
    kinds |= TIMES if "str" in kinds else set()
    if given.cannot_be(kinds):
        return given, wanted
    if given.kinds <= COLLECTIONS and wanted.rest and not wanted.open:
        return mismatch(given.item, wanted.rest) if given.kinds else None
    if given.kinds == DICT and not wanted.open:
        for name, part in given.fields.items():
            if name in wanted.fields and (wrong := mismatch(part, wanted.fields[name])):
                return wrong
    return None
