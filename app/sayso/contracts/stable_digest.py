"""A tool's digest is part of every approval, so a release that adds a key must not change it."""

from typing import Any

from pydantic import BaseModel

from sayso.contracts.messages import digest

_ALWAYS_COUNTED = frozenset(
    "agent remote_name trusted_agent contract definition name input_schema output_schema "  # noqa: SIM905
    "effect permission description returns parse bind grounded accepts_personal personal untrusted "
    "trusted before after require expect ensure find settle timeout idempotent lock undo summary "
    "approval only_after never_after fallback pin when by".split()
)
"""The fields of the first release. Never add to them: a later field counts only when it is set."""


def stable_digest(model: BaseModel) -> str:
    return digest(_counted(model, model.model_dump(mode="json")))


def _counted(value: object, dumped: Any) -> Any:
    if isinstance(value, BaseModel):
        return {
            name: _counted(getattr(value, name), dumped[name])
            for name, field in type(value).model_fields.items()
            if name in _ALWAYS_COUNTED or getattr(value, name) != field.default
        }
    if isinstance(value, tuple):
        return [_counted(*pair) for pair in zip(value, dumped, strict=True)]
    return dumped
