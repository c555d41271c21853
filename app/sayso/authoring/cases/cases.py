"""Reads a file of cases, or reports every problem in it with its line."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, Field, ValidationError

from sayso.authoring.cases.canned import Canned, CannedRead, canned_read
from sayso.config.loader import ConfigurationError, problems_from, read_document, report
from sayso.config.problem import ConfigProblem, Place, choose_from
from sayso.config.short_forms import as_json
from sayso.config.yaml_document import Document
from sayso.contracts.budget import MAX_AMOUNT
from sayso.contracts.contract import Frozen
from sayso.contracts.rulebook import Rulebook
from sayso.core.outcomes import Status
from sayso.core.request import MAX_INTENT
from sayso.language.diagnostics import ParseError

MAX_CASES = 2000
REQUESTER = "requester"
_BY_READ = ("reads", "after")


class Expected(Frozen):
    call: Literal["allowed", "refused"] = "allowed"
    because: str | None = Field(default=None, min_length=1)
    approvers: tuple[str, ...] | None = None
    approvals: int | None = Field(default=None, ge=0)
    verdict: Status | None = None


class Case(Frozen):
    name: str = Field(min_length=1, max_length=200)
    user: str = Field(default="tester", min_length=1)
    roles: tuple[str, ...]
    claims: dict[str, Any] = {}
    intent: str | None = Field(default=None, max_length=MAX_INTENT, pattern=r"\S")
    now: AwareDatetime | None = None
    spent: dict[str, Annotated[Decimal, Field(ge=0, le=MAX_AMOUNT)]] = {}
    call: str = Field(max_length=MAX_INTENT)
    reads: dict[str, Any] = {}
    answer: Any = None
    after: dict[str, Any] = {}
    expect: Expected


class CaseFile(Frozen):
    defaults: dict[str, Any] = {}
    cases: tuple[Case, ...] = Field(min_length=1, max_length=MAX_CASES)


@dataclass(frozen=True)
class LoadedCase:
    case: Case
    line: int
    reads: list[CannedRead]
    after: list[CannedRead]
    answer: Canned | None


def load_cases(path: Path, rulebook: Rulebook) -> list[LoadedCase]:
    document = read_document(path)
    data, problems = document.data, list(document.problems)
    if not isinstance(data, dict) or not data:
        problem = ConfigProblem((), "this holds no cases", "It starts with `cases:`.")
        raise ConfigurationError(problem.at(path, 1))
    if isinstance(defaults := data.setdefault("defaults", {}) or {}, dict):
        data["defaults"] = defaults
        if isinstance(cases := data.get("cases"), list):
            data["cases"] = [_in_full(each, defaults) for each in cases]
    loaded = []
    try:
        for index, case in enumerate(CaseFile.model_validate(data).cases):
            found: list[ConfigProblem] = list(_mistakes(case, ("cases", index), rulebook))
            loaded.append(_loaded(case, ("cases", index), document, rulebook, found))
            problems += found
    except ValidationError as error:
        problems += problems_from(error, CaseFile)
    if problems:
        raise ConfigurationError(report(path, document, [_placed(p, document) for p in problems]))
    return loaded


def _in_full(case: Any, defaults: dict[str, Any]) -> Any:
    """Adds the defaults, and expands the short forms."""
    if not isinstance(case, dict):
        return case
    full = defaults | case
    for key in _BY_READ:
        if isinstance(defaults.get(key), dict) and isinstance(case.get(key), dict):
            full[key] = defaults[key] | case[key]
    full |= {key: as_json(full[key]) for key in (*_BY_READ, "answer", "claims") if key in full}
    if isinstance(expect := full.get("expect"), str):
        full["expect"] = {"call": expect}
    elif isinstance(expect, dict):
        full["expect"] = _with_list(expect, "approvers")
    return {k: v for k, v in _with_list(full, "roles").items() if v is not None or k == "answer"}


def _with_list(data: dict[str, Any], key: str) -> dict[str, Any]:
    if isinstance(names := data.get(key), str):
        return data | {key: [name.strip() for name in names.split(",")]}
    return data


def _mistakes(case: Case, place: Place, rulebook: Rulebook) -> Iterator[ConfigProblem]:
    for role in (role for role in case.roles if role not in rulebook.roles):
        hint = choose_from(role, rulebook.roles)
        yield ConfigProblem((*place, "roles"), f"there is no role {role}", hint)
    for name in (name for name in case.spent if name not in rulebook.budgets):
        hint = choose_from(name, rulebook.budgets)
        yield ConfigProblem((*place, "spent", name), "there is no such budget", hint)
    yield from _in_expectation(case.expect, (*place, "expect"))
    try:
        called = [call.tool for each in rulebook.plan(case.call).body for call in each.calls]
    except ParseError as error:
        for each in error.diagnostics:
            yield ConfigProblem((*place, "call"), each.message, each.hint or "", each.line or 0)
        return
    for tool in (tool for tool in called if tool not in rulebook.tools):
        hint = choose_from(tool, rulebook.tools)
        yield ConfigProblem((*place, "call"), f"{tool} is no configured tool", hint)
    writes = sum(map(rulebook.is_write, called))
    if not called or writes > 1:
        hint = "Write it as agent.tool(name=value). Reads may come before it."
        yield ConfigProblem((*place, "call"), "this must make a call, and one write at most", hint)
    elif case.expect.verdict and not writes:
        yield ConfigProblem((*place, "expect", "verdict"), "only a write has a verdict")


def _in_expectation(expect: Expected, place: Place) -> Iterator[ConfigProblem]:
    given = {key for key in expect.model_fields_set if getattr(expect, key) is not None}
    if empty := sorted(expect.model_fields_set - given):
        hint = "Give it one. For nobody, write `approvers: []`."
        yield ConfigProblem((*place, empty[0]), "this has no value", hint)
    elif not given:
        hint = "Write `allowed` or `refused`, or give `approvers` or a `verdict`."
        yield ConfigProblem(place, "this case expects nothing", hint)
    elif expect.call == "refused" and expect.verdict:
        yield ConfigProblem((*place, "verdict"), "a refused call has no verdict", "Remove it.")
    elif expect.because and expect.call != "refused":
        yield ConfigProblem((*place, "because"), "this goes with `call: refused`")


def _loaded(
    case: Case, place: Place, document: Document, rulebook: Rulebook, found: list[ConfigProblem]
) -> LoadedCase:
    reads: dict[str, list[CannedRead]] = {key: [] for key in _BY_READ}
    for key in _BY_READ:
        for call, reply in getattr(case, key).items():
            try:
                reads[key].append(canned_read(call, reply, rulebook))
            except ValueError as error:
                found.append(ConfigProblem((*place, key, call), str(error)))
    answer = None
    try:
        answer = Canned.of(case.answer) if "answer" in case.model_fields_set else None
    except ValueError as error:
        found.append(ConfigProblem((*place, "answer"), str(error)))
    return LoadedCase(case, document.line(place), reads["reads"], reads["after"], answer)


def _placed(problem: ConfigProblem, document: Document) -> ConfigProblem:
    """A mistake in `defaults` is reported there, and once."""
    shared = ("defaults", *problem.place[2:4])
    if len(shared) > 1 and not document.has(problem.place[:4]) and document.has(shared):
        return ConfigProblem(shared, problem.cause, problem.hint)
    return problem
