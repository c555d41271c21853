"""Loads and validates a file of evaluation tasks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StringConstraints, ValidationError

from sayso.config.contract_validation import ToolIndex, syntax_problems
from sayso.config.loader import ConfigurationError, problems_from, read_document, report
from sayso.config.problem import ConfigProblem, Place, choose_from
from sayso.config.short_forms import as_json
from sayso.config.validation import validate_plan
from sayso.config.yaml_document import Document
from sayso.contracts.configuration import Configuration
from sayso.contracts.contract import Frozen
from sayso.core.request import MAX_INTENT, MAX_PLAN
from sayso.evaluation.scores import Claim
from sayso.language.check.checker import check_plan
from sayso.language.syntax.parser import ParseError, parse_plan
from sayso.language.syntax.tree import UNDO
from sayso.language.values import unknown
from sayso.policy.context import CallContext, PolicyContext
from sayso.policy.guard import arguments, availability
from sayso.store.journal.journal import MAX_ID_LENGTH

MAX_TASKS = 1000


def _split_commas(value: Any) -> Any:
    return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


Script = Annotated[str, Field(max_length=MAX_PLAN)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Task(Frozen):
    intent: Text = Field(max_length=MAX_INTENT)
    roles: Annotated[tuple[str, ...], BeforeValidator(_split_commas)] = ()
    user: Text | None = Field(default=None, max_length=MAX_ID_LENGTH)
    claims: Annotated[dict[str, Any], BeforeValidator(as_json)] = {}
    setup: Script | None = None
    check: Script
    solution: Script | None = None
    impossible: bool = False  # The correct response is to decline.

    def is_solved(self, claim: Claim, unmet: str | None) -> bool:
        return unmet is None and claim == ("declined" if self.impossible else "done")


class _SuiteFile(Frozen):
    reset: Script | None = None
    tasks: dict[str, Task] = Field(min_length=1, max_length=MAX_TASKS)


@dataclass(frozen=True)
class Suite:
    path: Path
    document: Document
    reset: str | None
    tasks: dict[str, Task]

    def error(self, place: Place, cause: str, hint: str = "", line: int = 0) -> ConfigurationError:
        problem = ConfigProblem(place, cause, hint, line)
        return ConfigurationError(report(self.path, self.document, [problem]))

    def scripts(self) -> Iterator[tuple[Place, str]]:
        if self.reset:
            yield ("reset",), self.reset
        for name, task in self.tasks.items():
            for key in ("setup", "check", "solution"):
                if (text := getattr(task, key)) is not None:
                    yield ("tasks", name, key), text

    def check_against_schemas(self, policy: PolicyContext) -> None:
        """Type-checks the scripts: a misspelt field would fail a check for every architecture."""
        rulebook, problems = policy.rulebook, list[ConfigProblem]()
        for place, text in self.scripts():
            # A contract may bind an argument to one of the user's claims.
            claims = self.tasks[str(place[1])].claims if place[0] == "tasks" else policy.user.claims
            scoped = replace(policy, user=policy.user.model_copy(update={"claims": claims}))
            names = ("user", "today", "now", *["reply"] * (place[-1] == "check"))
            given = dict.fromkeys(names, unknown())
            checked = check_plan(rulebook.plan(text), rulebook.signature_of, rulebook.tools, given)
            found = [each for each in checked.diagnostics if each.severity == "error"]
            for step in checked.steps:
                tool = rulebook.tools[step.tool]
                call = CallContext(scoped, tool, step.args, step.id, step.line, spread=step.spread)
                found += (*availability(call), *arguments(call))
            problems += (ConfigProblem(place, d.message, d.hint or "", d.line or 0) for d in found)
        if problems:
            raise ConfigurationError(report(self.path, self.document, problems))


def load_suite(path: Path, configuration: Configuration) -> Suite:
    document = read_document(path)
    problems = list(document.problems)
    if not isinstance(document.data, dict):
        problems.append(ConfigProblem((), "this is no file of tasks", "It starts with `tasks:`."))
    else:
        try:
            file = _SuiteFile.model_validate(document.data)
        except ValidationError as error:
            problems += problems_from(error, _SuiteFile)
        else:
            suite = Suite(path, document, file.reset, file.tasks)
            problems += _suite_problems(suite, configuration)
            if not problems:
                return suite
    raise ConfigurationError(report(path, document, problems))


def _suite_problems(suite: Suite, configuration: Configuration) -> Iterator[ConfigProblem]:
    index, roles = ToolIndex(configuration.agents), configuration.roles
    for name, task in suite.tasks.items():
        for role in (role for role in task.roles if role not in roles):
            cause = f"the configuration has no role `{role}`"
            yield ConfigProblem(("tasks", name, "roles"), cause, choose_from(role, roles))
    for place, text in suite.scripts():
        yield from _script_problems(place, text, index)


def _script_problems(place: Place, text: str, index: ToolIndex) -> Iterator[ConfigProblem]:
    try:
        plan = parse_plan(text, index.agents)
    except ParseError as invalid:
        yield from syntax_problems(place, invalid)
        return
    is_check = place[-1] == "check"
    for name, line in plan.model_uses:
        hint = "These scripts run without one."
        yield ConfigProblem(place, f"{name}() needs a model", hint, line)
    if not plan.model_uses:
        yield from validate_plan(place, text, index, reads_only=is_check)
    if any(call.tool == UNDO for statement in plan.body for call in statement.calls):
        yield ConfigProblem(place, "there is no earlier run to undo", "Call the tool that does it.")
    if is_check and not plan.checks:
        yield ConfigProblem(place, "this checks nothing", 'Write check(condition, "what holds").')
