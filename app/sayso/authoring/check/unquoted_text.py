"""Finds the places where a typed tool's `send` would let a caller's text change a query."""

import re
from collections.abc import Iterator

from sayso.config.problem import ConfigProblem
from sayso.config.type_check import place_of
from sayso.contracts.rulebook import Rulebook
from sayso.contracts.tool import Tool
from sayso.language.check.types import from_schema
from sayso.language.syntax import tree
from sayso.language.values import text_of

_SQL = re.compile(
    r"\b(select\b.*\bfrom|insert\b.*\binto|update\b.*\bset|delete\s+from|where|values)\b"
    r"|^\W*(select|call|exec|create|alter|drop|pragma)\s",
    re.IGNORECASE | re.DOTALL,
)
_GIVE_NO_RAW_TEXT = frozenset({"sql", "int", "float", "bool", "len", "instant"})


def unquoted_text(rulebook: Rulebook, tool: Tool) -> Iterator[ConfigProblem]:
    free_text = _free_text_parameters(tool)
    for name, source in tool.contract.send.items():
        body, place = rulebook.expression(source).body, (*place_of(tool), "send", name)
        words = (text_of(node.value) for node in body.walk() if isinstance(node, tree.Constant))
        if "sql" not in name.lower() and not _SQL.search(" ".join(words)):
            continue
        for parameter in dict.fromkeys(_raw_uses(body, free_text, {})):
            cause = f"the text {parameter} goes into a query as it is, so it can change the query"
            hint = f'Write {{sql(args.{parameter}, "sqlite")}}, or list its values in `params`.'
            yield ConfigProblem(place, cause, hint)
        if any(map(_quotes_a_literal, body.walk())):
            cause = "it puts quotes around sql(), which leaves the text outside the quotes"
            yield ConfigProblem(place, cause, "Remove them: sql() brings its own.")


def _free_text_parameters(tool: Tool) -> list[str]:
    """The reader marks every part that may be text, unless the schema lists its values."""
    schemas = tool.input.source["properties"]
    return [
        name
        for name, own in tool.parameters.items()
        if tool.bound.get(name) != "call.key"
        if from_schema(schemas[own], lambda path: True).untrusted
    ]


def _raw_uses(node: tree.Node, free_text: list[str], items: dict[str, list[str]]) -> Iterator[str]:
    """The parameters whose text may reach the node's value. `items` are a loop's variables."""
    match node:
        case tree.Compare():
            pass
        case tree.BuiltinCall(name=name) if name in _GIVE_NO_RAW_TEXT:
            pass
        case tree.Index(source=tree.Name(name="args"), key=tree.Constant(value=key)):
            yield from (name for name in free_text if name == key.data)
        case tree.Name(name=name):
            yield from free_text if name == "args" else items.get(name, ())
        case tree.Index(source=source):
            yield from _raw_uses(source, free_text, items)
        case tree.Conditional(then=then, otherwise=otherwise):
            yield from _raw_uses(then, free_text, items)
            yield from _raw_uses(otherwise, free_text, items)
        case tree.Comprehension(clauses=clauses, element=element):
            for clause in clauses:
                sources = list(_raw_uses(clause.source, free_text, items))
                items = items | dict.fromkeys(clause.target.names, sources)
            yield from _raw_uses(element, free_text, items)
        case _:
            for child in node.children:
                yield from _raw_uses(child, free_text, items)


def _quotes_a_literal(node: tree.Node) -> bool:
    quotes = 0
    for piece in node.pieces if isinstance(node, tree.FString) else ():
        match piece:
            case tree.Constant(value=text):
                quotes += text_of(text).count("'")
            case tree.Formatted(source=tree.BuiltinCall(name="sql")) if quotes % 2:
                return True
    return False
