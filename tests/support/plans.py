"""A few tool signatures and shortcuts, for testing the plan language without the runtime."""

from sayso.language.check.checker import check_plan
from sayso.language.check.types import Signature, from_schema
from sayso.language.eval.evaluator import CallFailure, advance, evaluate, start
from sayso.language.syntax.parser import parse_expression, parse_plan
from sayso.language.values import Origin, Value, lift, lower

AGENTS = frozenset({"shop", "cart"})
TEXT, WHOLE = {"type": "string"}, {"type": "integer"}


def fields(**properties):
    return {"type": "object", "properties": properties}


def list_of(items):
    return {"type": "array", "items": items}


def _signature(returns, write=False, **parameters):
    types = {name: from_schema(schema) for name, schema in parameters.items()}
    returns = from_schema(returns, lambda path: "review" in path)
    return Signature(types, frozenset(), returns, write)


_PRODUCT = fields(id=TEXT, price=WHOLE, review=TEXT, tags=list_of(TEXT))
SIGNATURES = {
    "shop.search": _signature(fields(products=list_of(_PRODUCT)), query=TEXT),
    "shop.product": _signature(_PRODUCT, id=TEXT),
    "shop.read": _signature(None),
    "cart.get_cart": _signature(fields(lines=list_of(_PRODUCT), total=WHOLE)),
    "cart.add": _signature(fields(id=TEXT), True, id=TEXT, quantity=WHOLE, ids=list_of(TEXT)),
    "cart.write": _signature(None, True),
}


def is_write(tool):
    return SIGNATURES[tool].write


def _values(given):
    return {name: v if isinstance(v, Value) else lift(v) for name, v in given.items()}


def begin(text, **given):
    return start(parse_plan(text, AGENTS), _values(given))


def results_from(known):
    """Returns the evaluator's look-up, given each step's result as JSON, a value or a failure."""

    def results(call):
        if call.step not in known or isinstance(known[call.step], (Value, CallFailure)):
            return known.get(call.step)
        return lift(known[call.step], Origin(frozenset({call.step})))

    return results


def progress(text, known=None, **given):
    return advance(begin(text, **given), results_from(known or {}), is_write)


def ready(text, known=None, **given):
    return [call.step for call in progress(text, known, **given).ready]


def arguments(call):
    return {name: lower(value) for name, value in call.args.items()}


def value_of(text, **given):
    return evaluate(parse_expression(text, AGENTS), _values(given))


def checked(text, **given):
    return check_plan(parse_plan(text, AGENTS), SIGNATURES.get, SIGNATURES, _values(given))
