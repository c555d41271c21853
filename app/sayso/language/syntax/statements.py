"""Converts Python's `ast` statements to plan nodes, and rejects the unsupported with a hint."""

import ast

from sayso.language.builtins.calls import usage_error
from sayso.language.syntax import tree
from sayso.language.syntax.expressions import ARITHMETIC, NO_OPERATOR, ExpressionParser

_NO_IMPORT = ("import is not available.", "Use the tools and the built-ins.")
_UNSUPPORTED: dict[type, tuple[str, str]] = {
    ast.While: ("while is not available.", "Use for over a list or range(n), with break."),
    ast.FunctionDef: ("def is not available.", "Write the steps in place, or in a for loop."),
    ast.Import: _NO_IMPORT,
    ast.ImportFrom: _NO_IMPORT,
    ast.Try: ("try is not available.", "attempt(call) is None if the tool answers with an error."),
    ast.Return: ("return is not available.", "End the plan with answer(text)."),
    ast.Raise: ("raise is not available.", "Use refuse(reason) or check(condition, message)."),
    ast.Assert: ("assert is not available.", 'Use check(condition, "what is assumed").'),
    ast.Delete: ("del is not available.", "Build a new value with a comprehension."),
    ast.AugAssign: NO_OPERATOR,
}
_OTHER = ("This kind of statement is not available.", "Use assignments, if, for and calls.")
_LIST_MUTATORS = ("append", "extend")


class StatementParser(ExpressionParser):
    def block(self, nodes: list[ast.stmt], in_loop: bool = False) -> tuple[tree.Statement, ...]:
        block: list[tree.Statement] = []
        for node in nodes:
            self.descend(node)
            block += self._statement(node, in_loop)
            self.depth -= 1
        return tuple(block)

    def _statement(self, node: ast.stmt, in_loop: bool) -> list[tree.Statement]:
        line = node.lineno
        match node:
            case ast.Assign() if len(node.targets) == 1:
                return [self._assign(node.targets[0], node.value)]
            case ast.Pass() | ast.Expr(value=ast.Constant(value=str())):
                return []
            case ast.Expr(value=ast.Call() as call):
                return [self._call_statement(call)]
            case ast.Expr():
                self.expression(node.value)
                self.reject(node, "This value is not used.", "Assign it, or pass it to answer().")
            case ast.Assign(targets=[ast.Name() as first, *others]):
                again = ast.copy_location(ast.Name(first.id), first)
                return [self._assign(first, node.value), *(self._assign(o, again) for o in others)]
            case ast.AnnAssign(value=ast.expr() as value):
                return [self._assign(node.target, value)]
            case ast.AugAssign() if type(node.op) in ARITHMETIC:
                return [self._update(node.target, ARITHMETIC[type(node.op)], node.value)]
            case ast.If():
                condition, then = self.expression(node.test), self.block(node.body, in_loop)
                return [tree.If(line, condition, then, self.block(node.orelse, in_loop))]
            case ast.For():
                if node.orelse:
                    self.reject(node, "for has no else.", "Set a name in the loop, then test it.")
                names, source = self.target(node.target), self.expression(node.iter)
                loop = tree.For(line, names, source, self.block(node.body, in_loop=True))
                self._reject_lazy(node, source, loop)
                return [loop]
            case ast.Break() | ast.Continue():
                if not in_loop:
                    self.reject(node, "This is outside any loop.", "End a plan with answer().")
                return [tree.Jump(line, "break" if isinstance(node, ast.Break) else "continue")]
            case _:
                self.reject(node, *_UNSUPPORTED.get(type(node), _OTHER))
        return []

    def _assign(self, target: ast.expr, value: ast.expr) -> tree.Statement:
        if isinstance(target, (ast.Subscript, ast.Attribute)):
            return self._update(target, "=", value)
        if isinstance(target, ast.Name) and isinstance(value, ast.GeneratorExp):
            self.reject(value, "A generator cannot be kept.", "Use square brackets for a list.")
        return tree.Assign(target.lineno, self.target(target), self.expression(value))

    def _update(self, place: ast.expr, operator: str, value: ast.expr) -> tree.Statement:
        line, key = place.lineno, None
        if isinstance(place, (ast.Subscript, ast.Attribute)) and operator not in _LIST_MUTATORS:
            key, place = self.key(place), place.value
        if not isinstance(place, ast.Name):
            message = "Only a list or dict that has a name of its own can be changed."
            hint = "Replace the whole item, as in groups[k] = groups.get(k, []) + [x]."
            return tree.ExprStatement(line, self.reject(place, message, hint, "shared_mutation"))
        self.variables.add(place.id)
        source = tree.Name(line, place.id)
        target = self.target(place)
        update = tree.Update(line, target, source, key, operator, self.expression(value))
        if operator in ("extend", "+"):
            self._reject_lazy(value, update.value, update)
        return update

    def _reject_lazy(
        self, node: ast.expr | ast.stmt, items: tree.Expr, consumer: tree.Statement
    ) -> None:
        """Reject a generator that would see its consumer's effects in Python. Ours are eager."""
        match items:
            case tree.Comprehension(kind="generator", clauses=[first, *_]):
                calls_too = len(consumer.calls) > len(items.calls) > len(first.source.calls)
                if calls_too or consumer.assigns & tree.free_names(items):
                    message = "This generator reads something that may change while it is in use."
                    self.reject(node, message, "Use a for loop over a list, with the test inside.")
            case tree.BuiltinCall(name="enumerate" | "zip") | tree.Conditional() | tree.BoolOp():
                for part in items.children:
                    if isinstance(part, tree.Expr):
                        self._reject_lazy(node, part, consumer)

    def _call_statement(self, node: ast.Call) -> tree.Statement:
        match node:
            case ast.Call(func=ast.Attribute(value=place, attr=name), args=[item], keywords=[]) if (
                name in _LIST_MUTATORS
            ):
                return self._update(place, name, item)
        call = self.expression(node)
        if isinstance(call, tree.BuiltinCall) and call.name in tree.EXITS:
            return tree.Exit(node.lineno, call)
        if isinstance(call, tree.BuiltinCall) and call.name == "check":
            return tree.Check(node.lineno, call, self._message(node))
        if isinstance(call, tree.BuiltinCall) and call.name == "remember":
            return self._remember(node, call)
        return tree.ExprStatement(node.lineno, call)

    def _remember(self, node: ast.Call, call: tree.BuiltinCall) -> tree.Statement:
        """The planner sees remembered names, so they must be written out and not come from `**`."""
        values = tuple((keyword.name, keyword.value) for keyword in call.keywords if keyword.name)
        if call.args or not values or len(values) < len(call.keywords):
            error = usage_error(call.name)
            self.reject(node, error.message, error.hint or "", error.code)
        return tree.Remember(node.lineno, values)

    def _message(self, check: ast.Call) -> str:
        """The source of a check's message, or of its condition if it has no message."""
        last = [check, *check.args, *(keyword.value for keyword in check.keywords)][-1]
        if isinstance(last, ast.Constant) and isinstance(last.value, str):
            return last.value
        return self.text(last)
