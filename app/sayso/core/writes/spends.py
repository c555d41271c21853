"""Derives what an event adds to budgets or takes back, which is committed along with it."""

from collections.abc import Iterator

from sayso.contracts.budget import Spend
from sayso.core import events as e


def spends_of(intent: e.Intended | None, logged: e.LoggedEvent) -> Iterator[Spend]:
    """`intent` is the write that was open before the event. A write in doubt stays counted."""
    match logged.event:
        case e.Intended(key=key, charges=charges) if charges:
            yield Spend(key, logged.at, charges)
        case e.Withdrawn() | e.Settled(verdict="FAIL") if intent and intent.charges:
            yield Spend(intent.key, logged.at)
        case e.Settled(verdict="PASS") if intent and intent.undoes:
            yield Spend(intent.undoes, logged.at)
