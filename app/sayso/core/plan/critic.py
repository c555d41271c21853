"""Asks the critic about a plan or its results. It can only send the plan back or cause a review."""

import re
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

MAX_FINDINGS = 10
MIN_QUOTE_CHARACTERS = 8
_MAX_LENGTHS = {"evidence": 500, "requirement": 500, "suggestion": 1000}
_REFERENCE = re.compile(r"\blines? (\d{1,6})\b|\b(s\d{1,6})\b", re.IGNORECASE)


def critic_accepts(ctx: DecisionContext, task: CriticTask) -> bool:
    """Returns False while the critic is being asked, or if its objection goes to the planner."""
    run, on_results = ctx.run, task.results is not None
    stage: e.Stage = "results" if on_results else "plan"
    failure_class = FailureClass.RESULT_CRITICISED if on_results else FailureClass.PLAN_CRITICISED
    if run.planned.source != "model" or "critic" not in ctx.rulebook.models:
        return True
    if on_results and any(each.failure_class is failure_class for each in run.failures):
        return True  # The critic may send the results back only once.
    critique = run.current_plan.critiques.get(stage)
    if critique is None:
        name = critique_id(run, stage)
        call = run.model_calls.get(name)
        timeout = StepFailure(FailureClass.TIME_BUDGET, "The run's time ran out first.")
        is_late = call and not call.reply and ctx.out_of_time()
        reply = timeout if is_late else call_model(ctx, name, "critic", task)
        if reply is not None:
            ctx.record(_critique(run, stage, reply))
        return False
    objections = [finding for finding in critique.findings if finding.severity == "error"]
    overruled = run.current_plan.overruled and not on_results
    if not objections or overruled or not within_budget(ctx, failure_class):
        return True
    why = "\n".join(f"A critic objects: {finding.sentence}" for finding in objections)
    failure = StepFailure(failure_class, "The critic objected.", planner_message=why)
    recover(ctx, failure, task.results)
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
    # Dropping a finding for bad evidence is safe, but a malformed entry may hide an objection.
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
    """Returns None if the data does not have the form of a finding."""
    if not (isinstance(data, dict) and data.get("defect") and data.get("evidence")):
        return None
    return str(data["severity"]) if data.get("severity") in ("error", "warning") else None


def _finding(run: RunState, data: Any) -> e.CriticFinding | None:
    if not isinstance(data, dict):
        return None
    # A finding is kept even if its texts are too long, or its optional confidence is invalid.
    texts = {name: str(data.get(name) or "")[:most] for name, most in _MAX_LENGTHS.items()}
    if not (isinstance(sure := data.get("confidence"), int | float) and 0 <= sure <= 1):
        data = {name: value for name, value in data.items() if name != "confidence"}
    try:
        finding = e.CriticFinding.model_validate(data | texts)
    except ValidationError:
        return None
    return finding if _is_real_evidence(run, finding.evidence) else None


def _is_real_evidence(run: RunState, evidence: str) -> bool:
    """Evidence must name lines or steps of the plan, or quote the plan, intent or constraints."""
    planned = run.planned
    if references := _REFERENCE.findall(evidence):
        lines, steps = len(planned.text.splitlines()), {step.id for step in planned.steps}
        return all(1 <= int(n) <= lines if n else s.lower() in steps for n, s in references)
    quote = " ".join(evidence.strip("\"'`. ").lower().split())
    sources = (planned.text, run.start.request.intent, *goal_of(run).constraints)
    texts = (" ".join(each.lower().split()) for each in (*sources, *run.vault.mask(sources)))
    return any(
        quote == text or (len(quote) >= MIN_QUOTE_CHARACTERS and quote in text) for text in texts
    )
