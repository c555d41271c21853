"""The critic: it can send a plan back or have a person look, and nothing else."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from sayso.core import events as e
from sayso.core.context import DecisionContext, StepFailure
from sayso.core.models.calls import MalformedReply, call_model, critique_id, json_in
from sayso.core.models.tasks import CriticTask
from sayso.core.outcomes import FailureClass
from sayso.core.plan.replan import recover, within_budget
from sayso.core.selectors import goal_of
from sayso.core.state import RunState
from sayso.language.values import Value

MAX_FINDINGS = 10
SHORTEST_QUOTE = 8
_LONGEST = {"evidence": 500, "requirement": 500, "suggestion": 1000}
_REFERENCE = re.compile(r"\blines? (\d{1,6})\b|\b(s\d{1,6})\b", re.IGNORECASE)


def critic_lets_pass(ctx: DecisionContext, task: CriticTask) -> bool:
    """False while the critic is being asked, or its objection is on its way to the planner."""
    run, on_results = ctx.run, task.results is not None
    assert run.plan
    stage: e.Stage = "results" if on_results else "plan"
    failure_class = FailureClass.RESULT_CRITICISED if on_results else FailureClass.PLAN_CRITICISED
    if run.plan.planned.source != "model" or "critic" not in ctx.rulebook.models:
        return True
    if on_results and any(each.failure_class is failure_class for each in run.setbacks):
        return True  # It gets one more look at the world, not a loop.
    critique = run.plan.critiques.get(stage)
    if critique is None:
        name = critique_id(run, stage)
        reply: str | StepFailure | None
        if (
            name in run.model_calls_by_id
            and not run.model_calls_by_id[name].reply
            and ctx.out_of_time()
        ):
            reply = StepFailure(FailureClass.TIME_BUDGET, "The run's time ran out first.")
        else:
            reply = call_model(ctx, name, "critic", task)
        if reply is not None:
            ctx.record(_critique(run, stage, reply))
        return False
    objections = [finding for finding in critique.findings if finding.severity == "error"]
    overruled = run.plan.overruled and not on_results
    if not objections or overruled or not within_budget(ctx, failure_class):
        return True
    told = "\n".join(f"A critic objects: {finding.sentence}" for finding in objections)
    variables: Mapping[str, Value] = task.results or {}
    recover(ctx, StepFailure(failure_class, "The critic objected.", told=told), variables)
    return False


def _critique(run: RunState, stage: e.Stage, reply: str | StepFailure) -> e.Critiqued:
    try:
        data = json_in(reply) if isinstance(reply, str) else None
    except MalformedReply:
        data = None
    listed = data.get("findings") if isinstance(data, dict) else data
    entries = listed if isinstance(listed, list) else []
    errors_first = sorted(entries, key=lambda each: _severity(each) != "error")
    kept = [found for each in errors_first[:MAX_FINDINGS] if (found := _finding(run, each))]
    # What is dropped for its evidence was understood. What is no finding may be an objection.
    usable = isinstance(listed, list) and all(map(_severity, entries))
    problem = reply.message if isinstance(reply, StepFailure) else "Its reply could not be used."
    return e.Critiqued(
        version=run.version,
        stage=stage,
        findings=tuple(kept),
        dropped=len(entries) - len(kept),
        usable=usable,
        problem="" if usable else problem,
    )


def _severity(data: Any) -> str | None:
    """None if it does not have the form of a finding."""
    if not (isinstance(data, dict) and data.get("defect") and data.get("evidence")):
        return None
    return str(data["severity"]) if data.get("severity") in ("error", "warning") else None


def _finding(run: RunState, data: Any) -> e.CriticFinding | None:
    if not isinstance(data, dict):
        return None
    # An objection is not lost for being wordy, or for a field that it need not have.
    texts = {name: str(data.get(name) or "")[:most] for name, most in _LONGEST.items()}
    if not (isinstance(sure := data.get("confidence"), int | float) and 0 <= sure <= 1):
        data = {name: value for name, value in data.items() if name != "confidence"}
    try:
        finding = e.CriticFinding.model_validate(data | texts)
    except ValidationError:
        return None
    return finding if _is_real(run, finding.evidence) else None


def _is_real(run: RunState, evidence: str) -> bool:
    """Whether it names lines or steps that the plan has, or quotes the plan or the goal."""
    assert run.plan
    planned = run.plan.planned
    if references := _REFERENCE.findall(evidence):
        lines, steps = len(planned.text.splitlines()), {step.id for step in planned.steps}
        return all(1 <= int(n) <= lines if n else s.lower() in steps for n, s in references)
    quote = " ".join(evidence.strip("\"'`. ").lower().split())
    sources = (planned.text, run.start.request.intent, *goal_of(run).constraints)
    texts = (" ".join(each.lower().split()) for each in (*sources, *run.vault.mask(sources)))
    return any(quote == text or (len(quote) >= SHORTEST_QUOTE and quote in text) for text in texts)
