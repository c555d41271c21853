"""Replaces the placeholders in a plan by their values, which it marks as personal."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from sayso.language.diagnostics import Diagnostic
from sayso.language.syntax import tree
from sayso.language.syntax.parser import ParsedPlan
from sayso.language.values import Origin, Value, lift
from sayso.policy.context import diagnose
from sayso.privacy.miscopied import is_withheld, miscopied
from sayso.privacy.vault import CARD, Vault

PERSONAL = Origin(personal=True)


def revealed(data: Any, vault: Vault, origin: Origin | None = None) -> Value:
    """Converts JSON that a person or a model wrote to a value, with its placeholders restored."""

    def restored(item: Any) -> Any:
        if isinstance(item, dict):
            return {restored(key): restored(part) for key, part in item.items()}
        if isinstance(item, list):
            return [restored(part) for part in item]
        if isinstance(item, str) and (real := vault.restore(item)) != item:
            if vault.blocks(item):
                personal.add(real)
            return real
        return item

    def mark(_: object, scalar: object, __: bool) -> Origin:
        marked = isinstance(scalar, str) and (scalar in personal or vault.detects(scalar))
        return PERSONAL if marked else Origin()

    personal: set[str] = set()
    return lift(restored(data), origin or Origin(), mark)


def with_real_values(plan: ParsedPlan, vault: Vault) -> ParsedPlan:
    """Puts the values into the tree, not the text, so that none of them is ever read as code."""
    return replace(plan, body=_rebuilt(plan.body, vault)) if vault else plan


def _rebuilt(node: Any, vault: Vault) -> Any:
    if isinstance(node, tree.Constant):
        is_text = isinstance(node.value.data, str)
        return replace(node, value=revealed(node.value.data, vault)) if is_text else node
    if isinstance(node, tree.Node):
        parts = {name: _rebuilt(getattr(node, name), vault) for name in node.__match_args__}
        return replace(node, **parts)
    return tuple(_rebuilt(part, vault) for part in node) if isinstance(node, tuple) else node


def faulty_placeholders(text: str, vault: Vault, genuine: Sequence[str]) -> Iterator[str]:
    """Yields invented and miscopied placeholders. A look-alike in a `genuine` text is not one."""
    # A reply may mention a card's placeholder. The guard keeps it from every tool.
    yield from (name for name in vault.unknown(text) if not name.startswith(f"<{CARD}"))
    for written in miscopied(text, vault):
        there = re.compile(rf"(?<![<\w]){re.escape(written)}(?![>\w])", re.IGNORECASE)
        if is_withheld(written) or not any(map(there.search, genuine)):
            yield written


def placeholder_errors(
    plan: ParsedPlan, vault: Vault, genuine: Sequence[str]
) -> Iterator[Diagnostic]:
    nodes = [node for statement in plan.body for node in statement.walk()]
    field_names = {id(node.key) for node in nodes if isinstance(node, tree.Index)}
    for node in nodes:
        if isinstance(node, tree.DictLiteral):
            field_names.update(id(key) for key, _ in node.pairs)
        elif isinstance(node, tree.MethodCall) and node.name == "get":
            field_names.update(map(id, node.args[:1]))
    for node in nodes:
        if isinstance(node, tree.Constant) and isinstance(text := node.value.data, str):
            if id(node) in field_names and text.isidentifier() and not text.isupper():
                continue  # Such as phone_number_1.
            for name in faulty_placeholders(text, vault, genuine):
                message = f"{name} stands for nothing in this run."
                hint = (
                    "Use only placeholders that you were shown, exactly as they were written, "
                    "with their angle brackets. Or ask for the value."
                )
                yield diagnose("personal_data", message, hint, line=node.line)
