"""The input schema of a typed tool, from the `params` of its contract."""

from collections.abc import Mapping
from typing import Any

from sayso.language.syntax.model_steps import field_schema

Param = str | list[Any] | dict[str, Any]
"""A type such as `list[int]` or `str | None`, the values that are allowed, or a JSON Schema."""


def input_schema(params: Mapping[str, Param]) -> dict[str, Any]:
    properties = {name: param_schema(param) for name, param in params.items()}
    required = [name for name, schema in properties.items() if "default" not in schema]
    return {"type": "object", "properties": properties, "required": required}


def param_schema(param: Param) -> dict[str, Any]:
    """Raises `EvaluationError` for a text that is no type."""
    if isinstance(param, dict):
        return param
    if isinstance(param, str):
        schema = field_schema(param)
        return schema | {"default": None} if "anyOf" in schema else schema
    is_text = all(isinstance(member, str) for member in param)
    return {"type": "string", "enum": param} if is_text else {"enum": param}
