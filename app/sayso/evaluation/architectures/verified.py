"""The `verifier` architecture: Sayso itself, as `serve` runs it."""

import time
from collections.abc import Iterator, Sequence

from sayso.authoring.drill.unattended import DrillError, run_unattended, scratch_service
from sayso.contracts.configuration import Configuration
from sayso.core import events as e
from sayso.core.fold import fold
from sayso.core.outcomes import Outcome
from sayso.core.request import Request
from sayso.evaluation.scores import Attempt, Claim
from sayso.planning.models.messages import ModelReply
from sayso.policy.context import PolicyContext
from sayso.policy.placeholders import with_real_values
from sayso.runtime.ports import Servers

_CLAIMS: dict[Outcome | None, Claim] = {
    Outcome.VERIFIED_SUCCESS: "done",
    Outcome.ANSWERED: "done",
    Outcome.NEEDS_INPUT: "declined",
    Outcome.DECLINED: "declined",
    Outcome.AUTHORIZATION_DENIED: "declined",
    Outcome.UNKNOWN: "unknown",
}


async def run_sayso(
    configuration: Configuration, servers: Servers, policy: PolicyContext, intent: str
) -> Attempt:
    user = policy.user
    async with scratch_service(configuration, servers, lambda moment, logged: None) as service:
        started_at = time.perf_counter()
        view = await service.start(user, Request(intent=intent))
        try:
            view = await run_unattended(service, user, view, None)
        except DrillError:  # It waits for an approval that no role can give.
            view = await service.cancel(user, view.id)
        seconds = time.perf_counter() - started_at
        journal = (await service.queries.viewer(user, view.id)).journal
    run, events = fold(journal), [logged.event for logged in journal]
    return Attempt(
        claim=_CLAIMS.get(view.outcome, "failed"),
        reply=view.answer or "",
        replans=len(run.failures),
        seconds=seconds,
        model_replies=[
            ModelReply(r.model, r.text, r.error, r.input_tokens, r.output_tokens, r.cost_usd)
            for r in events
            if isinstance(r, e.Replied)
        ],
        judged=[
            (with_real_values(policy.rulebook.plan(text), run.vault), objected)
            for text, objected in _critiqued_plans(events)
        ],
    )


def _critiqued_plans(events: Sequence[e.Event]) -> Iterator[tuple[str, bool]]:
    plan = ""
    for event in events:
        match event:
            case e.Called() | e.Recovered(action="replan"):
                return
            case e.Planned():
                plan = event.text
            case e.Critiqued(stage="plan"):
                yield plan, any(finding.severity == "error" for finding in event.findings)
