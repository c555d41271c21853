"""The type of each operation's result. Raises the error that an operation is certain to meet."""

from collections.abc import Callable, Mapping, Sequence

from sayso.language.builtins.methods import Method
from sayso.language.builtins.table import Builtin, Gives, misused
from sayso.language.check.abstract_values import (
    NO_INFLUENCE,
    AbstractValue,
    Influence,
    influence_of,
)
from sayso.language.check.types import (
    ITERABLES,
    NOTHING,
    NUMBERS,
    ROWS,
    Type,
    anything,
    dict_of,
    row_of,
    scalar,
    tuple_of,
    union,
)
from sayso.language.diagnostics import suggest
from sayso.language.limits import EvaluationError
from sayso.language.syntax import tree

DICT = frozenset({"dict"})
SEQUENCES = frozenset({"str", "list", "tuple"})
_NONE = scalar("None")
_MOST_FIELDS_SHOWN = 12


class NoSuchField(EvaluationError):
    """A tool's schema rules the field out, whatever the run."""


def mistyped(what: str, *types: Type) -> EvaluationError:
    message = f"{what} does not work on {' and '.join(map(str, types))}."
    hint = "Pick the right field, or convert with str(), int() or float()."
    return EvaluationError(message, "bad_arguments", hint)


def require(kinds: frozenset[str], type_: Type, what: str) -> None:
    if type_.cannot_be(kinds):
        raise mistyped(what, type_)


def field_type(source: Type, name: str) -> Type:
    if source.cannot_be(DICT):
        hint = "Pick an item first, or loop over it." if source.kinds & ROWS else "Use it as it is."
        raise EvaluationError(f"This {source} has no field {name}.", "unknown_field", hint)
    if "dict" in source.kinds and not source.open and name not in source.fields:
        names = [name for name in source.fields if isinstance(name, str)]
        hint = suggest(name, names) or f"Its fields are {', '.join(names[:_MOST_FIELDS_SHOWN])}."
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
        is_text = kind == "str"
        options.append(scalar(kind, untrusted) if is_text else row_of(left.item | right.item, kind))
    if not options and left.kinds - {"None"} and right.kinds - {"None"}:
        raise mistyped(symbol, left, right)
    return union(options)


def require_comparable(left: Type, symbol: str, right: Type) -> None:
    if symbol in ("in", "not in"):
        require(ITERABLES, right, symbol)
    elif symbol in ("<", "<=", ">", ">=") and right.kinds - {"None"}:
        alike = right.kinds - DICT | (NUMBERS if right.kinds & NUMBERS else frozenset())
        if left.cannot_be(alike):
            raise mistyped(symbol, left, right)


def with_item(whole: Type, key: Type, name: object, item: Type) -> Type:
    """The type after `whole[key] = item`, where `name` is the key if that is a constant."""
    changed = dict_of({name: item}) if isinstance(name, str) else dict_of({}, key, item)
    options = (
        changed if kind == "dict" else row_of(item) for kind in whole.kinds & {"dict", "list"}
    )
    return union([whole, *options])


def require_form(call: tree.Apply) -> None:
    """Two built-ins mean something only for an argument that is written a certain way."""
    if call.name == "attempt" and not call.calls:
        raise misused(call.name)
    if call.name == "next":
        match call.args[0]:
            case tree.Comprehension(kind="generator"):
                pass
            case tree.Apply(name="reversed" | "enumerate" | "zip"):
                pass
            case _:
                raise misused(call.name)


def builtin_fact(
    name: str,
    builtin: Builtin,
    args: Sequence[AbstractValue],
    named: Mapping[str, AbstractValue],
    rank: AbstractValue | None,
) -> AbstractValue:
    """`rank` is what a `key=` gives."""
    if args and builtin.takes:
        require(builtin.takes, args[0].type, f"{name}()")
    if name in ("min", "max") and len(args) > 1:
        args = [AbstractValue(row_of(union(arg.type for arg in args)), influence_of(args))]
    given = [*args, *named.values()]
    type_, choice = _RESULTS[builtin.gives](*(fact.type for fact in given)), NO_INFLUENCE
    if name in ("min", "max", "sorted"):
        choice = (rank or args[0]).read | named.get("reverse", AbstractValue(NOTHING)).read
    elif name in ("set", "dict", "range", "match"):  # how many items there are depends on all of it
        choice = Influence(steered=_untrusted(*(fact.type for fact in given)))
    elif builtin.takes == ITERABLES:
        choice = influence_of(fact.item for fact in args)
    return AbstractValue(type_, influence_of(given) | choice)


def _untrusted(*types: Type) -> bool:
    return any(type_.untrusted for type_ in types)


def _scalar_of(kinds: str) -> Callable[..., Type]:
    return lambda *given: scalar(kinds, _untrusted(*given))


def _items_as(kind: str) -> Callable[..., Type]:
    return lambda items=NOTHING, *_: row_of(items.item, kind)


_RESULTS: Mapping[Gives, Callable[..., Type]] = {
    "length": lambda items: scalar("int", items.untrusted_outside),
    "truth": lambda value=NOTHING: scalar("bool", value.untrusted_outside),
    "verdict": lambda items: scalar("bool", items.item.untrusted_outside),
    "number": _scalar_of("int float"),
    "int": _scalar_of("int"),
    "float": _scalar_of("float"),
    "str": _scalar_of("str"),
    "item": lambda items, default=NOTHING: items.item | default,
    "total": lambda items, start=NOTHING: (
        scalar("int float", items.untrusted)
        | (start | items.item if start.kinds & ROWS else scalar("int", start.untrusted))
    ),
    "list": _items_as("list"),
    "set": _items_as("set"),
    "tuple": _items_as("tuple"),
    "dict": lambda *given: dict_of({}, rest=anything(_untrusted(*given))),
    "ints": lambda *bounds: row_of(scalar("int", _untrusted(*bounds))),
    "numbered": lambda items, start=NOTHING: row_of(
        tuple_of(scalar("int", start.untrusted), items.item)
    ),
    "zipped": lambda *columns: row_of(tuple_of(*(column.item for column in columns))),
    "groups": lambda pattern, text: row_of(scalar("str None", text.untrusted)) | _NONE,
    "optional": lambda read: read | _NONE,
}


def method_fact(
    name: str, method: Method, source: AbstractValue, args: Sequence[AbstractValue], key: object
) -> AbstractValue:
    """`key` is the first argument, if that is a constant."""
    require(method.receivers, source.type, f".{name}()")
    whole, influence = source.type, influence_of([source, *args])
    untrusted = any(fact.type.untrusted for fact in (source, *args))
    match method.gives:
        case "str" | "int" | "bool":
            return AbstractValue(scalar(method.gives, untrusted), influence)
        case "strs" | "parts":
            pieces = row_of(scalar("str", untrusted), "list" if method.gives == "strs" else "tuple")
            return AbstractValue(pieces, influence | Influence(steered=untrusted))
        case "item":
            found = whole.part(key) if isinstance(key, str) else whole.any_part
            return AbstractValue(
                found | (args[1].type if args[1:] else _NONE), influence | args[0].read
            )
        case "keys":
            return AbstractValue(row_of(whole.item), influence)
        case "values":
            return AbstractValue(row_of(whole.any_part), influence)
        case "pairs":
            return AbstractValue(row_of(tuple_of(whole.item, whole.any_part)), influence)
    return AbstractValue(whole, influence)


def mismatch(given: Type, wanted: Type) -> tuple[Type, Type] | None:
    """The part of an argument that certainly has the wrong type, and the type that it needs."""
    if given is wanted:
        return None
    kinds = wanted.kinds
    kinds |= {"int", "float"} if kinds & {"int", "float"} else set()
    kinds |= ROWS if "list" in kinds else set()
    if given.cannot_be(kinds):
        return given, wanted
    if given.kinds <= ROWS and wanted.rest and not wanted.open:
        return mismatch(given.item, wanted.rest) if given.kinds else None
    if given.kinds == DICT and not wanted.open:
        shared = (name for name in given.fields if name in wanted.fields)
        return next(
            filter(None, (mismatch(given.fields[n], wanted.fields[n]) for n in shared)), None
        )
    return None
