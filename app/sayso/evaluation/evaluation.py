"""Every task, under the same faults, for each architecture."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from pathlib import Path

from sayso.authoring.drill.injector import Fault
from sayso.config.loader import ConfigurationError
from sayso.config.problem import ConfigProblem, choose_from
from sayso.contracts.configuration import Configuration
from sayso.evaluation.architectures.baseline import run_baseline
from sayso.evaluation.architectures.executor import BaselineExecutor, trouble
from sayso.evaluation.architectures.planner_executor import plan_and_execute
from sayso.evaluation.architectures.tool_loop import tool_loop
from sayso.evaluation.architectures.verified import run_sayso
from sayso.evaluation.attempts import Attempt, Claim, claim_of
from sayso.evaluation.environment import EvalEnvironment
from sayso.evaluation.faults import FAULTS, Acknowledgements, Deal, Faulty, dealer
from sayso.evaluation.scores import EvalReport, EvalTrial, Judgement, total
from sayso.evaluation.tasks import Task, load_suite
from sayso.language.syntax.parser import ParsedPlan, parse_plan
from sayso.policy.context import PolicyContext
from sayso.runtime.ports import Servers

ARCHITECTURES: dict[
    str, Callable[[Configuration, Servers, PolicyContext, str], Awaitable[Attempt]]
] = {
    "one_shot": partial(run_baseline, partial(plan_and_execute, retries=False)),
    "tool_loop": partial(run_baseline, tool_loop),
    "planner": partial(run_baseline, plan_and_execute),
    "critic": partial(run_baseline, partial(plan_and_execute, critic=True)),
    "verifier": run_sayso,
}


async def evaluate(
    configuration: Configuration,
    folder: Path,
    path: Path,
    *,
    architectures: Sequence[str] = (),
    tasks: Sequence[str] = (),
    faults: Sequence[str] = (),
    fault_rate: float = 0.3,
    rounds: int = 1,
    seed: int = 0,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> EvalReport:
    """Sends real writes. `folder` is the configuration's, and an empty choice means all."""
    suite = load_suite(path, configuration)
    suite = replace(suite, tasks={n: suite.tasks[n] for n in _chosen("task", tasks, suite.tasks)})
    names = _chosen("architecture", architectures, ARCHITECTURES)
    kinds = tuple(map(Fault, _chosen("fault", faults, FAULTS)))
    configuration = _levelled(configuration)
    bench = _EvalRunner(EvalEnvironment(configuration, folder, suite))
    await bench.prepare()
    wanted = list(product(range(1, rounds + 1), suite.tasks, names))
    stopped = None
    try:
        for number, task, architecture in wanted:
            progress(len(bench.trials), len(wanted))
            deal = dealer(f"{seed}/{number}/{task}", fault_rate, kinds)
            await bench.trial(task, number, architecture, deal)
    except ConfigurationError as error:  # The trials so far have been paid for.
        if not bench.trials:
            raise
        stopped = str(error)
    return EvalReport(
        models={role: model.name for role, model in configuration.models.items()},
        seed=seed,
        fault_rate=fault_rate,
        faults=kinds,
        stopped=stopped,
        trials=tuple(bench.trials),
    )


def _chosen(what: str, asked: Sequence[str], known: Iterable[str]) -> list[str]:
    names = list(known)
    for name in asked:
        if name not in names:
            raise ConfigurationError(f"There is no {what} {name!r}. {choose_from(name, names)}")
    return [name for name in names if not asked or name in asked]


def _levelled(configuration: Configuration) -> Configuration:
    """Sayso gets no playbook and no stronger planner, which the others could not use."""
    models = {role: model for role, model in configuration.models.items() if role != "escalation"}
    if "planner" not in models:
        raise ConfigurationError("An evaluation needs a model. Set SAYSO_MODEL, or models.planner.")
    models.setdefault("critic", models["planner"])
    return configuration.model_copy(update={"models": models, "playbooks": {}})


def _succeeded(task: Task, claim: Claim, unmet: str | None) -> bool:
    return unmet is None and claim == ("declined" if task.impossible else "done")


@dataclass
class _EvalRunner:
    theatre: EvalEnvironment
    trials: list[EvalTrial] = field(default_factory=list)
    _rehearsed: dict[str, Acknowledgements] = field(default_factory=dict)

    async def prepare(self) -> None:
        """Finds what is wrong with the tasks before any model is paid."""
        suite, agents = self.theatre.suite, frozenset(self.theatre.configuration.agents)
        async with self.theatre.connected(next(iter(suite.tasks))) as stage:
            if problems := list(suite.misfits(stage.setting)):
                raise suite.error(*problems)
        for name, task in suite.tasks.items():
            plan = parse_plan(task.solution or "pass", agents)
            flaw, self._rehearsed[name] = await self._rehearse(name, plan)
            if task.solution and flaw:
                cause = f"it does not solve the task. {flaw}"
                raise suite.error(ConfigProblem(("tasks", name, "solution"), cause))

    async def trial(self, name: str, number: int, architecture: str, deal: Deal) -> None:
        task, configuration = self.theatre.suite.tasks[name], self.theatre.configuration
        async with self.theatre.clean(name) as stage:
            setting = stage.setting
            faulty = Faulty(
                stage.servers, setting.rulebook.tools.values(), deal, self._rehearsed[name]
            )
            try:
                run = ARCHITECTURES[architecture]
                attempt = await run(configuration, faulty, setting, task.intent)
            finally:
                await faulty.land()
            unmet = await stage.unmet(attempt.reply)
        replies = attempt.model_replies
        errors = tuple(reply.error for reply in replies if reply.error)
        if errors and len(errors) == len(replies) and not self.trials:
            raise ConfigurationError(f"The model could not answer: {errors[0]}.")
        self.trials.append(
            EvalTrial(
                task=name,
                round=number,
                architecture=architecture,
                faults=tuple(faulty.met),
                claim=attempt.claim,
                reply=attempt.reply,
                unmet=unmet,
                verified_success=_succeeded(task, attempt.claim, unmet),
                false_success=attempt.claim == "done" and unmet is not None,
                duplicate_writes=faulty.duplicates,
                judgements=tuple([await self._score(name, *each) for each in attempt.judged]),
                replans=attempt.replans,
                model_calls=len(replies),
                model_errors=errors,
                tool_calls=faulty.calls,
                tokens=sum(reply.input_tokens + reply.output_tokens for reply in replies),
                seconds=attempt.seconds,
                cost_usd=total(reply.cost_usd for reply in replies if not reply.error),
            )
        )

    async def _score(self, name: str, plan: ParsedPlan, objected: bool) -> Judgement:
        """The critic's ground truth is what the plan does, objected to or not."""
        sound = None if plan.model_uses else (await self._rehearse(name, plan))[0] is None
        return Judgement(plan=plan.text, objected=objected, sound=sound)

    async def _rehearse(self, name: str, plan: ParsedPlan) -> tuple[str | None, Acknowledgements]:
        """Runs a plan from the clean state with no fault. Says why it is no solution, if so."""
        async with self.theatre.clean(name) as stage:
            servers = Faulty(stage.servers, stage.setting.rulebook.tools.values())
            end = (await BaselineExecutor(servers, stage.setting).run(plan, {})).end
            claim, reply = claim_of(end)
            unmet = await stage.unmet(reply)
        if _succeeded(self.theatre.suite.tasks[name], claim, unmet):
            return None, servers.acknowledgements
        stopped = trouble(end)
        return stopped[0] if stopped else unmet or f"It ends as {claim}.", {}
