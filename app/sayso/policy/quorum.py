"""Counts the yeses that one write has had against the approvals that it needs.

A person who holds two permissions is not tied to the rule that they happened to answer first.
Otherwise a `distinct` rule could be left with nobody to answer it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from sayso.contracts.roles import Permissions
from sayso.policy.approval_rules import Need

Shortfall = tuple[int, ...]
"""For each need, how many yeses it still lacks."""


@dataclass(frozen=True, slots=True)
class Consent:
    """One person's yes to one write."""

    person: str
    at: float
    reasons: tuple[str, ...]
    """What they were told. Their yes answers nothing else."""
    asked: tuple[str | None, ...]
    """They held one of these permissions. None stands for the requester."""
    roles: tuple[str, ...] | None


@dataclass(frozen=True)
class Quorum:
    needs: Sequence[Need]
    grants: Sequence[Consent]
    roles: Mapping[str, tuple[str, ...]]
    now: float

    @property
    def missing(self) -> list[Need]:
        """The needs for which one more yes would help. It is empty once the write may be sent."""
        return [need for i, need in enumerate(self.needs) if any(s[i] for s in self._shortfalls)]

    @property
    def people_needed(self) -> int:
        return self._people_for(tuple(need.people for need in self.needs))

    @property
    def people_missing(self) -> int:
        return min(map(self._people_for, self._shortfalls))

    @property
    def answered_by(self) -> tuple[str, ...]:
        """The people from whom another yes would add nothing."""
        latest = {grant.person: grant for grant in self.grants}
        return tuple(
            person
            for person, counted in self._counted.items()
            if all(
                i in counted
                for i, need in enumerate(self.needs)
                if self._is_entitled(latest[person], need)
            )
        )

    @property
    def valid_until(self) -> float | None:
        """When the first of the yeses that count expires."""
        ends = (
            at + seconds
            for counted in self._counted.values()
            for i, at in counted.items()
            if (seconds := self.needs[i].expires)
        )
        return min(ends, default=None)

    @cached_property
    def _counted(self) -> dict[str, dict[int, float]]:
        """For each person, the needs that they can count for, and the time of that yes."""
        found: dict[str, dict[int, float]] = {}
        for grant in self.grants:
            for i, need in enumerate(self.needs):
                is_fresh = need.expires is None or self.now < grant.at + need.expires
                if is_fresh and need.reason in grant.reasons and self._is_entitled(grant, need):
                    found.setdefault(grant.person, {})[i] = grant.at
        return found

    def _is_entitled(self, grant: Consent, need: Need) -> bool:
        if grant.asked == (need.by,):
            return True
        if need.by is None or None in grant.asked:
            return False
        if grant.roles is None:  # A replay has supplied this yes.
            return need.by in grant.asked
        return Permissions.of(grant.roles, self.roles).allow(need.by)

    @cached_property
    def _shortfalls(self) -> set[Shortfall]:
        """What is left under each way of counting the people that no other way beats."""
        best = {tuple(need.people for need in self.needs)}
        for counted in self._counted.values():
            options = {
                tuple(max(0, left - (i in answered)) for i, left in enumerate(shortfall))
                for shortfall in best
                for answered in self._ways_to_count(set(counted))
            }
            best = {one for one in options if not any(_beats(other, one) for other in options)}
        return best

    def _ways_to_count(self, possible: set[int]) -> Iterator[set[int]]:
        """A person answers either one `distinct` need, or all the others."""
        distinct = {i for i in possible if self.needs[i].distinct}
        yield possible - distinct
        yield from ({i} for i in distinct)

    def _people_for(self, shortfall: Shortfall) -> int:
        pairs = list(zip(self.needs, shortfall, strict=True))
        shared = max((left for need, left in pairs if not need.distinct), default=0)
        return shared + sum(left for need, left in pairs if need.distinct)


def _beats(one: Shortfall, other: Shortfall) -> bool:
    return one != other and all(a <= b for a, b in zip(one, other, strict=True))
