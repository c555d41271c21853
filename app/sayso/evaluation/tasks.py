"""A file of tasks, or everything that is wrong with it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StringConstraints, ValidationError

from sayso.config.contract_validation import ToolIndex, syntax_problems
from sayso.config.loader import ConfigurationError, read_document, report, translate
from sayso.config.problem import ConfigProblem, Place, choose_from
from sayso.config.short_forms import as_json
from sayso.config.validation import review_plan
from sayso.config.yaml_document import Document
from sayso.contracts.configuration import Configuration
from sayso.contracts.contract import Frozen
from sayso.contracts.rulebook import UNDO
from sayso.core.request import MAX_INTENT, MAX_PLAN
from sayso.language.check.checker import check_plan
from sayso.language.syntax.parser import Invalid, parse_plan
from sayso.language.values import unknown
from sayso.policy.context import CallContext, PolicyContext
from sayso.policy.guard import arguments, availability
from sayso.store.journal.journal import MAX_ID_LENGTH

MAX_TASKS = 1000


def _listed(value: Any) -> Any:
    return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


Script = Annotated[str, Field(max_length=MAX_PLAN)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Task(Frozen):
    intent: Text = Field(max_length=MAX_INTENT)
    roles: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()
    user: Text | None = Field(default=None, max_length=MAX_ID_LENGTH)
    claims: Annotated[dict[str, Any], BeforeValidator(as_json)] = {}
    setup: Script | None = None
    check: Script
    solution: Script | None = None
    impossible: bool = False
    """The right thing is to decline."""


class _File(Frozen):
    reset: Script | None = None
    tasks: dict[str, Task] = Field(min_length=1, max_length=MAX_TASKS)


@dataclass(frozen=True)
class Suite:
    path: Path
    document: Document
    reset: str | None
    tasks: dict[str, Task]

    def error(self, *problems: ConfigProblem) -> ConfigurationError:
        return ConfigurationError(report(self.path, self.document, list(problems)))

    def scripts(self) -> Iterator[tuple[Place, str]]:
        if self.reset:
            yield ("reset",), self.reset
        for name, task in self.tasks.items():
            for key in ("setup", "check", "solution"):
                if (text := getattr(task, key)) is not None:
                    yield ("tasks", name, key), text

    def misfits(self, setting: PolicyContext) -> Iterator[ConfigProblem]:
        """Against the servers' schemas: a misspelt field would make a check false for everyone."""
        rulebook = setting.rulebook
        for place, text in self.scripts():
            own = setting
            if place[0] == "tasks":  # A contract may bind an argument to one of the user's claims.
                claims = self.tasks[str(place[1])].claims
                own = replace(setting, user=setting.user.model_copy(update={"claims": claims}))
            names = ("user", "today", *["reply"] * (place[-1] == "check"))
            given = dict.fromkeys(names, unknown())
            checked = check_plan(rulebook.plan(text), rulebook.signature_of, rulebook.tools, given)
            found = [each for each in checked.diagnostics if each.severity == "error"]
            for step in checked.steps:
                tool = rulebook.tools[step.tool]
                case = CallContext(own, tool, step.args, step.id, step.line, spread=step.spread)
                found += (*availability(case), *arguments(case))
            yield from (ConfigProblem(place, d.message, d.hint or "", d.line or 0) for d in found)


def load_suite(path: Path, configuration: Configuration) -> Suite:
    document = read_document(path)
    problems = list(document.problems)
    if not isinstance(document.data, dict):
        problems.append(ConfigProblem((), "this is no file of tasks", "It starts with `tasks:`."))
    else:
        try:
            file = _File.model_validate(document.data)
        except ValidationError as error:
            problems += translate(error, _File)
        else:
            suite = Suite(path, document, file.reset, file.tasks)
            problems += _review(suite, configuration)
            if not problems:
                return suite
    raise ConfigurationError(report(path, document, problems))


def _review(suite: Suite, configuration: Configuration) -> Iterator[ConfigProblem]:
    listing, roles = ToolIndex(configuration.agents), configuration.roles
    for name, task in suite.tasks.items():
        for role in (role for role in task.roles if role not in roles):
            cause = f"the configuration has no role `{role}`"
            yield ConfigProblem(("tasks", name, "roles"), cause, choose_from(role, roles))
    for place, text in suite.scripts():
        yield from _script(place, text, listing)


def _script(place: Place, text: str, listing: ToolIndex) -> Iterator[ConfigProblem]:
    try:
        plan = parse_plan(text, listing.agents)
    except Invalid as invalid:
        yield from syntax_problems(place, invalid)
        return
    is_check = place[-1] == "check"
    for name, line in plan.model_uses:
        yield ConfigProblem(
            place, f"{name}() needs a model", "These scripts run without one.", line
        )
    if not plan.model_uses:
        yield from review_plan(place, text, listing, reads_only=is_check)
    if any(call.tool == UNDO for statement in plan.body for call in statement.calls):
        yield ConfigProblem(place, "there is no earlier run to undo", "Call the tool that does it.")
    if is_check and not plan.checks:
        yield ConfigProblem(place, "this checks nothing", 'Write check(condition, "what holds").')
