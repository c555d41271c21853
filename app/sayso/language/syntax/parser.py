"""The parser's entry points: `parse_plan` for plans and `parse_expression` for contracts."""

import ast
import keyword
import re
import textwrap
import unicodedata
import warnings
from dataclasses import dataclass
from functools import cached_property, lru_cache

from sayso.language.diagnostics import Diagnostic, ParseError
from sayso.language.limits import MAX_SOURCE_LENGTH
from sayso.language.syntax import tree
from sayso.language.syntax.expressions import TOO_NESTED, syntax_error
from sayso.language.syntax.statements import StatementParser

__all__ = ["Expression", "ParseError", "ParsedPlan", "identifier", "parse_expression", "parse_plan"]

_RESERVED = re.compile(rf"[(,.]\s*({'|'.join(keyword.kwlist)})\s*=(?!=)|\.(from|in|class|import)\b")


@dataclass(frozen=True, eq=False)
class ParsedPlan:
    text: str
    body: tuple[tree.Statement, ...]
    model_uses: tuple[tuple[str, int], ...]
    """The name and line of each call of a built-in that needs a model."""
    variables: frozenset[str]
    """The names that the plan reads."""

    @cached_property
    def checks(self) -> tuple[str, ...]:
        """The message of each `check` call, as written in the source."""
        nodes = (node for statement in self.body for node in statement.walk())
        return tuple(node.message for node in nodes if isinstance(node, tree.Check))


@dataclass(frozen=True, eq=False)
class Expression:
    text: str
    body: tree.Expr

    @cached_property
    def names(self) -> frozenset[str]:
        return tree.free_names(self.body)

    @cached_property
    def tools(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(call.tool for call in self.body.calls))


@lru_cache(maxsize=256)
def parse_plan(text: str, agents: frozenset[str] = frozenset()) -> ParsedPlan:
    """Parse a plan, or raise `ParseError`. `x.name(...)` is a tool call when `x` is in `agents`."""
    source = _source(text)
    if source.lstrip("\n")[:1].isspace():
        source = textwrap.dedent(source)
    statements = _parse(source).body
    if not statements:
        raise ParseError([syntax_error("The plan is empty.", 1, 'End it with answer("...").')])
    parser = StatementParser(source, agents)
    body = parser.block(statements)
    parser.finish()
    return ParsedPlan(text, body, tuple(parser.model_uses), frozenset(parser.variables))


@lru_cache(maxsize=4096)
def parse_expression(text: str, agents: frozenset[str] = frozenset()) -> Expression:
    """Parse one expression, which may span lines, or raise `ParseError`."""
    bare = _source(text)
    source = f"({bare}\n)"
    match _parse(source, last_line=bare.count("\n") + 1).body:
        case [ast.Expr(value=node)] if _stands_alone(node, bare):
            parser = StatementParser(source, agents)
            body = parser.expression(node)
            parser.finish()
            _reject_model_steps(body)
            return Expression(text, body)
    raise ParseError([syntax_error("Expected one expression.", 1, "For example: args.count > 0")])


def _reject_model_steps(body: tree.Expr) -> None:
    """A contract's evidence must not depend on what a model says."""
    for call in body.calls:
        if call.tool in tree.MODEL_STEPS:
            message = f"{call.tool}() asks a model, which only a plan may do."
            raise ParseError([syntax_error(message, call.line, "Use a read, or match().")])


def _stands_alone(node: ast.expr, text: str) -> bool:
    """Whether the text is an expression without the parentheses that we added, unlike `a) + (b`."""
    if isinstance(node, ast.Tuple) and not node.elts:
        return text.lstrip().startswith("(")
    try:
        _parse(f"[{text}\n]")
    except ParseError:
        return False
    return True


def identifier(name: str) -> str:
    """A plan's name for an agent, tool or parameter: `get-page` is get_page, `from` is from_."""
    name = unicodedata.normalize("NFKC", name)
    if not name.isidentifier():
        name = "".join(c if f"_{c}".isidentifier() else "_" for c in name)
    name = name.lstrip("_")
    if not name.isidentifier():
        name = unicodedata.normalize("NFKC", f"x{name}")
    return f"{name}_" if keyword.iskeyword(name) else name


def _source(text: str) -> str:
    if len(text) > MAX_SOURCE_LENGTH:
        message = f"The text has {len(text):,} characters; the limit is {MAX_SOURCE_LENGTH:,}."
        hint = "Use a loop for what repeats."
        raise ParseError([Diagnostic("feasibility", "over_budget", "error", message, 1, hint=hint)])
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _parse(source: str, last_line: int = MAX_SOURCE_LENGTH) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):  # "\d" in a pattern is meant as written
            return ast.parse(source)
    except SyntaxError as error:
        message = f"This is not valid syntax: {error.msg.rstrip('.')}."
        problem = syntax_error(message, min(error.lineno or 1, last_line), _hint(error.text or ""))
    except ValueError:
        problem = syntax_error("The text holds a character that is not text.", 1, "Remove it.")
    except (RecursionError, MemoryError):
        problem = syntax_error(TOO_NESTED[0], 1, TOO_NESTED[1])
    raise ParseError([problem])


def _hint(line: str) -> str:
    if line.lstrip("( ").startswith("```"):
        return "Leave out the Markdown fence."
    if reserved := _RESERVED.search(line):
        if reserved[1]:
            return f"Write the parameter {reserved[1]} as {reserved[1]}_."
        return f'Write the field as ["{reserved[2]}"].'
    return "Plans use Python's syntax. Inside an f-string, use the other kind of quote."
