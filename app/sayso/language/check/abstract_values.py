"""What the checker knows about a value, and about a point in a plan."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from sayso.language.check.types import Type
from sayso.language.syntax.tree import MEMORY
from sayso.language.values import Value, unknown


class Influence(NamedTuple):
    """What decides a value, or whether some code runs."""

    steps: frozenset[str] = frozenset()
    steered: bool = False
    """A third party's text may have a say."""
    given: bool = False
    """A given name has a say, so it may be otherwise in another run of the same plan."""

    def __or__(self, other: Influence) -> Influence:
        if other is self or other is NO_INFLUENCE:
            return self
        if self is NO_INFLUENCE:
            return other
        return Influence(
            self.steps | other.steps, self.steered or other.steered, self.given or other.given
        )


NO_INFLUENCE = Influence()
_STEERED = Influence(steered=True)
NOT_KNOWN = unknown()


@dataclass(slots=True)
class AbstractValue:
    type: Type
    influence: Influence = NO_INFLUENCE
    value: Value = NOT_KNOWN
    """As much of a variable's value as is the same on every path."""
    unset_at: int | None = None
    """For a variable that only an earlier turn of a loop sets: the loop's `Point.branches`."""

    @property
    def read(self) -> Influence:
        """The influence of a choice that looks at all of the value."""
        return self.influence | _STEERED if self.type.untrusted else self.influence

    @property
    def tested(self) -> Influence:
        """The influence of its truth or length, which do not look inside a container."""
        return self.read if self.type.untrusted_outside else self.influence

    @property
    def item(self) -> AbstractValue:
        """What a loop over it goes through. A text decides how many items there are."""
        return AbstractValue(self.type.item, self.tested)

    def under(self, influence: Influence) -> AbstractValue:
        if influence is NO_INFLUENCE:
            return self
        return AbstractValue(self.type, self.influence | influence, self.value, self.unset_at)

    def either(self, other: AbstractValue) -> AbstractValue:
        if other is self:
            return self
        return AbstractValue(
            self.type | other.type,
            self.influence | other.influence,
            self.value if self.value is other.value else NOT_KNOWN,
            self.unset_at if self.unset_at == other.unset_at else None,
        )


def influence_of(facts: Iterable[AbstractValue]) -> Influence:
    influence = NO_INFLUENCE
    for fact in facts:
        if fact.influence is not NO_INFLUENCE:
            influence |= fact.influence
    return influence


@dataclass(slots=True)
class Point:
    """A place in a plan: the names there, and what decides whether it is reached."""

    names: Mapping[str, AbstractValue]
    when: Influence = NO_INFLUENCE
    branches: int = 0
    """How many conditions it lies under."""
    repeated: bool = False
    live: bool = True
    """False where what is already known rules it out."""

    def under(self, condition: Influence, possible: bool = True) -> Point:
        when, live = self.when | condition, self.live and possible
        return Point(self.names, when, self.branches + 1, self.repeated, live)


class Flow(NamedTuple):
    """What the statements so far leave behind, over every path to a point."""

    names: Mapping[str, AbstractValue]
    shared: frozenset[str] = frozenset()
    """Names whose value something else may refer to."""
    passed: Influence = NO_INFLUENCE
    """The conditions of the checks and exits that were passed."""
    may_have_ended: bool = False
    jumped: Influence | None = None
    """The conditions of the breaks and continues that were passed, in the loops around here."""
    latest: frozenset[str] = frozenset()
    """The steps that may have been the last thing that could fail."""
    live: bool = True
    hides_memory: bool = False
    """Whether `memory` may be a variable of the plan's own."""

    def binding(
        self, names: Mapping[str, AbstractValue], shared: frozenset[str], latest: frozenset[str]
    ) -> Flow:
        """After these names are assigned."""
        return Flow(
            {**self.names, **names},
            shared,
            self.passed,
            self.may_have_ended,
            self.jumped,
            latest,
            self.live,
            self.hides_memory or MEMORY in names,
        )

    def merge(self, other: Flow) -> Flow:
        """Where two paths meet. One that is ruled out adds only the names that it alone has."""
        if self.live and not other.live:
            names, shared = {**other.names, **self.names}, self.shared
        elif other.live and not self.live:
            names, shared = {**self.names, **other.names}, other.shared
        else:
            both = {n: f.either(other.names[n]) for n, f in self.names.items() if n in other.names}
            names, shared = {**self.names, **other.names, **both}, self.shared | other.shared
        first, second = self.jumped, other.jumped
        return Flow(
            names,
            shared,
            self.passed | other.passed,
            self.may_have_ended or other.may_have_ended,
            first | second if first and second else first or second,
            self.latest | other.latest,
            self.live or other.live,
            self.hides_memory or other.hides_memory,
        )
