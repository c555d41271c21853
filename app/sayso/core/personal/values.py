"""Collects a run's personal values, so that they are masked in its user's other runs too."""

import re
from collections.abc import Iterable, Iterator

from sayso.core import events as e
from sayso.core.state import RunState
from sayso.policy.past_calls import scalars
from sayso.privacy.vault import CARD, DECLARED, Reach, Secret

_COMMONPLACE = re.compile(r"[a-z]{1,8}|[\d\W]{1,4}|\d{1,4}\.\d+|[\x00-\u024f]{1,2}")
"""Outside its field, a plain word or a small number identifies nobody."""


def personal_values_in(events: Iterable[e.Event], run: RunState | None = None) -> list[Secret]:
    """Lists the values that the events add and, given `run`, repeat from its conversation."""
    found: list[Secret] = []
    via_gateway = bool(run and run.start.call)
    for event in events:
        found += _added_by(event, via_gateway)
        if run and run.start.context.secrets and not isinstance(event, e.Started | e.Prompted):
            data = event.model_dump(exclude={"personal", "leaves"})
            found += run.vault.found_in(map(str, scalars(data)))
    return [
        each
        for each in {(each.value, each.reach): each for each in found}.values()
        if each.type != CARD
        and not (each.type in (DECLARED, "CREDENTIAL") and _COMMONPLACE.fullmatch(each.value))
    ]


def _added_by(event: e.Event, via_gateway: bool) -> Iterator[Secret]:
    if isinstance(event, e.Completed):  # Its own `personal` are only fragments of the reply.
        yield from (each for each in event.leaves.secrets if each.reach == Reach.VIEWERS)
    elif isinstance(event, e.Planned | e.Answered) and via_gateway:
        # Each call is a run, so the model of the next run is the agent that wrote the argument.
        yield from event.personal
    elif isinstance(event, e.Planned | e.Answered):
        # An argument that this run's models wrote must still be hidden from other runs' models.
        yield from (each if each.reach else each.reaching(Reach.MODELS) for each in event.personal)
    elif isinstance(event, e.Screened):
        yield from (each for each in event.personal if each.reach)
