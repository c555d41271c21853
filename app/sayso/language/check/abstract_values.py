"""The checker's abstract domain: what it knows about a value, and about a point in a plan."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from sayso.language.check.types import Type
from sayso.language.values import Value, unknown


class Influence(NamedTuple):
    """The inputs that determine a value, or whether some code runs."""

    steps: frozenset[str] = frozenset()
    steered: bool = False
    """Whether untrusted text may affect it."""
    given: bool = False
    """Whether a given name such as `user` affects it, so that it may differ in another run."""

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
    """The part of a variable's value that is the same on every path."""
    unset_at: int | None = None
    """If only an earlier iteration of a loop sets the variable: that loop's `Point.branches`."""

    @property
    def read(self) -> Influence:
        """The influence of a decision that reads the whole value."""
        return self.influence | _STEERED if self.type.untrusted else self.influence

    @property
    def tested(self) -> Influence:
        """The influence of its truth or length, which do not read a container's contents."""
        return self.read if self.type.untrusted_shape else self.influence

    @property
    def item(self) -> AbstractValue:
        """An item of a loop over it. An untrusted string also decides how many items there are."""
        return AbstractValue(self.type.item, self.tested)

    @property
    def varying(self) -> AbstractValue:
        """The same, but with no constant value."""
        return AbstractValue(self.type, self.influence)

    def under(self, influence: Influence) -> AbstractValue:
        if influence is NO_INFLUENCE:
            return self
        return AbstractValue(self.type, self.influence | influence, self.value, self.unset_at)

    def join(self, other: AbstractValue) -> AbstractValue:
        if other is self:
            return self
        return AbstractValue(
            self.type | other.type,
            self.influence | other.influence,
            self.value if self.value is other.value else NOT_KNOWN,
            self.unset_at if self.unset_at == other.unset_at else None,
        )


Scope = Mapping[str, AbstractValue]


def influence_of(values: Iterable[AbstractValue]) -> Influence:
    return reduce(Influence.__or__, (value.influence for value in values), NO_INFLUENCE)


@dataclass(slots=True)
class Point:
    """A program point: the names in scope there, and what decides whether it is reached."""

    names: Scope
    when: Influence = NO_INFLUENCE
    branches: int = 0
    """The number of conditions that guard it."""
    repeated: bool = False
    live: bool = True
    """False if the values that are already known make it unreachable."""

    def under(self, condition: Influence, possible: bool = True) -> Point:
        when, live = self.when | condition, self.live and possible
        return Point(self.names, when, self.branches + 1, self.repeated, live)


class Flow(NamedTuple):
    """The dataflow state after the statements so far, merged over every path to a point."""

    names: Scope
    shared: frozenset[str] = frozenset()
    """Names whose value may be aliased."""
    passed: Influence = NO_INFLUENCE
    """The influence of the checks and conditional exits that control has already passed."""
    may_have_ended: bool = False
    jumped: Influence | None = None
    """The same for the breaks and continues of the enclosing loops. None if there were none."""
    latest: frozenset[str] = frozenset()
    """The steps that may have been the most recent operation that could fail."""
    live: bool = True
    shadows_memory: bool = False
    """Whether the plan may have assigned its own variable `memory`."""

    def merge(self, other: Flow) -> Flow:
        """Join two paths. An unreachable one contributes only the names that the other lacks."""
        if self.live and not other.live:
            names, shared = {**other.names, **self.names}, self.shared
        elif other.live and not self.live:
            names, shared = {**self.names, **other.names}, other.shared
        else:
            both = {n: f.join(other.names[n]) for n, f in self.names.items() if n in other.names}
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
            self.shadows_memory or other.shadows_memory,
        )
