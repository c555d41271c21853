"""Learns the contracts of the writes that some example plans make.

The plans run in rounds, each with new values. The first finds the reads that show each write. The
second has awkward values, and adds the drill, repeats and undos. Later ones only fill gaps.
"""

import asyncio
from collections.abc import Mapping
from pathlib import Path

from sayso.agents.agents import connect
from sayso.authoring.drill.direct_client import policy_context
from sayso.authoring.learn.conclusions import conclude, why_unproved
from sayso.authoring.learn.examples.example import Example, Stopped
from sayso.authoring.learn.probes import Probes
from sayso.authoring.learn.report import Learned, LearnError, LearnReport, Progress, Unproved
from sayso.authoring.learn.samples import SampleEvaluator
from sayso.authoring.learn.trials.cleanup import clean_up
from sayso.authoring.learn.trials.experiments import Experiments
from sayso.authoring.learn.trials.observer import Observer
from sayso.authoring.learn.trials.trial_client import TrialClient
from sayso.authoring.operator_account import with_operators_accounts
from sayso.config.loader import load_configuration
from sayso.contracts.roles import User
from sayso.contracts.rulebook import Rulebook
from sayso.language.syntax.parser import ParsedPlan, ParseError

MIN_ROUNDS = 2
MAX_ROUNDS = 4


async def learn(
    path: Path,
    plans: Mapping[str, str],
    *,
    progress: Progress = lambda done, total, what: None,
    stop: asyncio.Event | None = None,
) -> LearnReport:
    """Sends real writes. `plans` maps each plan's name, for messages, to its text.

    Raises `LearnError` before any write if a plan or an agent cannot be used. Once `stop` is set,
    no plan makes another call, and the report has what was proved until then.
    """
    configuration = load_configuration(path)
    offline = Rulebook.of(configuration, {})
    parsed = {name: _parse(offline, name, text) for name, text in plans.items()}
    called = {call.tool for plan in parsed.values() for s in plan.body for call in s.calls}
    if not any(name in offline.tools and offline.is_write(name) for name in called):
        raise LearnError(
            f"The plans call no write that {path} lists, so there is nothing to learn."
        )
    used = {name.partition(".")[0] for name in called}
    agents = with_operators_accounts(configuration.agents)
    async with connect(agents, path.parent.absolute()) as servers:
        for name, health in servers.health().items():
            if name in used and not (health.up and servers.definitions().get(name)):
                cause = health.error or "it lists no tools without a person's own account"
                raise LearnError(f"The agent {name} cannot be reached: {cause}. Nothing was sent.")
        user = User(id="learner", roles=tuple(configuration.roles))
        replay = SampleEvaluator(policy_context(configuration, servers, user))
        tools = replay.policy.rulebook.tools.values()
        probes = {name: Probes([t for t in tools if t.agent == name], replay) for name in agents}
        caller = TrialClient(servers, replay)
        observer = Observer(caller, probes)
        experiments = Experiments(observer, probes, replay)
        examples = [Example(name, plan, experiments, caller) for name, plan in parsed.items()]
        try:
            steps = await _run_rounds(examples, progress, stop or asyncio.Event())
            progress(steps, steps + 1, "cleaning up")
        except Stopped:
            for study in (each for example in examples for each in example.studies):
                study.failure = study.failure or "Learning was stopped before it was proved."
        finally:
            left_behind = await clean_up(experiments, caller)
    results = [
        conclude(experiments.study(tool))
        if tool.is_offered
        else Unproved(tool=tool.name, why="The server does not offer it as configured and pinned.")
        for tool in tools
        if tool.is_write and not tool.is_wrapped
    ]
    restless = (
        f"{name} answered differently each time, so it was not used. If it changes things, set "
        "`effect: write`."
        for name in sorted(observer.restless)
    )
    return LearnReport(
        learned=tuple(each for each in results if isinstance(each, Learned)),
        unproved=tuple(each for each in results if isinstance(each, Unproved)),
        problems=(*(problem for each in examples for problem in each.problems), *restless),
        left_behind=left_behind,
    )


def _parse(rulebook: Rulebook, name: str, text: str) -> ParsedPlan:
    try:
        return rulebook.plan(text)
    except ParseError as error:
        first = error.diagnostics[0]
        message = f"{name}, line {first.line or 1}: {first.message} {first.hint or ''}"
        raise LearnError(message.strip()) from None


async def _run_rounds(examples: list[Example], progress: Progress, stop: asyncio.Event) -> int:
    done, total = 0, MIN_ROUNDS * sum(each.size for each in examples)
    for number in range(1, MAX_ROUNDS + 1):
        if number > MIN_ROUNDS:
            examples = [
                example
                for example in examples
                if any(each.may_yet_be_proved and why_unproved(each) for each in example.studies)
            ]
            total += sum(each.size for each in examples)
        for example in examples:

            def report(steps: int, tool: str, done: int = done, total: int = total) -> None:
                progress(done + steps, total + 1, tool)

            await example.run(report, stop, awkward=number == MIN_ROUNDS)
            done += example.size
    return total
