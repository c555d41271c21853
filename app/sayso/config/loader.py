"""Loads a configuration file, or reports every problem in it with its line."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError

from sayso.config.problem import ConfigProblem, Place, UnreadableFile, choose_from
from sayso.config.short_forms import expand_short_forms
from sayso.config.validation import validate_configuration
from sayso.config.yaml_document import MAX_BYTES, Document, Skipped
from sayso.contracts.configuration import Configuration

MAX_PROBLEMS_SHOWN = 100

_EXPECTED = {
    "string_type": ("this must be text", "Quote a value that starts with `[` or `{`."),
    "tuple_type": ("this must be a list", "Write it as `[a, b]`, or `[]` for none."),
    "dict_type": ("this must be a mapping", "Write `key: value` lines, each key once."),
    "model_type": ("this must be a mapping", "Write `key: value` lines, indented below it."),
    "bool_parsing": ("this must be true or false", ""),
    "int_parsing": ("this must be a whole number", "Write digits only, such as 1000."),
    "decimal_parsing": ("this must be a number", "Write it with no unit or comma, such as 50000."),
    "float_parsing": ("this must be a number", "Write it with no unit or comma, such as 2.5."),
}


class ConfigurationError(Exception):
    """The message has one `file:line: cause. Hint.` line for each problem."""


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigurationError(f"{path}: cannot be read: {error.strerror}.") from None


def read_document(
    path: Path,
    environment: Mapping[str, str] = os.environ,
    skipped: Skipped | None = None,
    content: bytes | None = None,
) -> Document:
    """Give `content` if the file has been read already."""
    try:
        return Document(read_bytes(path) if content is None else content, environment, skipped)
    except UnreadableFile as error:
        raise ConfigurationError(error.problem.at(path)) from None


def load_configuration(
    path: Path, environment: Mapping[str, str] = os.environ, content: bytes | None = None
) -> Configuration:
    return configuration_in(path, read_document(path, environment, content=content))


def configuration_in(path: Path, document: Document) -> Configuration:
    if not document.data or not isinstance(document.data, dict):
        hint = "It starts with a key such as `agents:`."
        problem = ConfigProblem((), "this is no configuration", hint)
        raise ConfigurationError(problem.at(path, 1))

    configuration, problems = _validate(expand_short_forms(document.data))
    invalid = validate_configuration(configuration) if configuration else ()
    problems = [*document.problems, *problems, *invalid]
    if configuration and not problems:
        return configuration
    raise ConfigurationError(report(path, document, problems))


def _validate(data: dict[str, Any]) -> tuple[Configuration | None, list[ConfigProblem]]:
    try:
        return Configuration.model_validate(data), []
    except ValidationError as error:
        problems = list(problems_from(error, Configuration))
    # Validate again without the unknown keys, so that a misspelt key hides no other problem.
    try:
        return Configuration.model_validate(data, extra="ignore"), problems
    except ValidationError:
        return None, problems


def problems_from(error: ValidationError, root: type[BaseModel]) -> Iterator[ConfigProblem]:
    for detail in error.errors():
        place, kind = detail["loc"], detail["type"]
        if kind == "extra_forbidden":
            hint = choose_from(str(place[-1]), _keys_at(root, place[:-1]))
            yield ConfigProblem(place, "there is no such key", hint)
        elif kind == "missing":
            yield ConfigProblem(place[:-1], f"`{place[-1]}` is missing", "Add it.")
        elif place == ("retention",):
            yield ConfigProblem(place, "this must be a number of days", "Write it as `90 days`.")
        elif kind in _EXPECTED:
            yield ConfigProblem(place, *_EXPECTED[kind])
        elif not (kind == "too_short" and detail["input"]):  # Its bad items were reported.
            cause = detail["msg"].replace("Input", "this").replace("Tuple", "this")
            yield ConfigProblem(place, cause)


def _keys_at(root: type[BaseModel], place: Place) -> Iterable[str]:
    annotation: Any = root
    for key in place:
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            annotation = annotation.model_fields[str(key)].annotation
        else:
            annotation = get_args(annotation)[1 if get_origin(annotation) is dict else 0]
        if isinstance(annotation, UnionType):
            annotation = get_args(annotation)[0]
    return list(annotation.model_fields)


def report(path: Path, document: Document, problems: list[ConfigProblem]) -> str:
    located = [(each.line or locate(document, each), each) for each in problems]
    # A value that aliases share is reported once, however often it is used.
    distinct = {(line, each.cause): each for line, each in reversed(located)}
    lines = [distinct[line, cause].at(path, line) for line, cause in sorted(distinct)]
    if len(lines) > MAX_PROBLEMS_SHOWN:
        lines[MAX_PROBLEMS_SHOWN:] = [f"{path}: and {len(lines) - MAX_PROBLEMS_SHOWN} more."]
    return "\n".join(lines)


def locate(document: Document, problem: ConfigProblem) -> int:
    place = problem.place
    if place[2:] == ("goal", "success") and document.has(short := (*place[:2], "success")):
        place = short
    return document.line(place, problem.within)
