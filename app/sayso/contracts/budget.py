"""A budget: a limit on what some writes may add up to, over a rolling window."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated

from pydantic import Field, PlainSerializer

from sayso.contracts.contract import ApprovalRule, Frozen, Source
from sayso.contracts.duration import Duration, seconds_in
from sayso.language.syntax.parser import identifier

MAX_AMOUNT = 10**18
SCOPE = frozenset({"user", "today", "args", "before"})
"""The variables that `sum` and `per` may use."""

Amount = Annotated[Decimal, PlainSerializer(str, return_type=str)]
"""It is stored as text, so that no sum is rounded."""


class Budget(Frozen):
    tools: tuple[str, ...] = Field(min_length=1)
    sum: Source | None = None
    per: Source | None = None
    window: Duration
    max: Amount = Field(ge=0, le=MAX_AMOUNT)
    over: ApprovalRule | None = None

    @property
    def seconds(self) -> float:
        return seconds_in(self.window)

    @property
    def tool_names(self) -> list[str]:
        """Its tools, by the names that plans use."""
        parts = (tool.partition(".") for tool in self.tools)
        return [f"{agent}.{identifier(name)}" if name else agent for agent, _, name in parts]

    def expressions(self) -> Iterator[tuple[str, Source]]:
        pairs = ("sum", self.sum), ("per", self.per)
        return ((key, source) for key, source in pairs if source)


class Charge(Frozen):
    """What one write adds to one budget."""

    budget: str
    account: str
    """A hash of the budget's name and the value of its `per`."""
    amount: Amount
    seconds: float
    max: Amount | None
    """The total that it must not take the account past. None if a person has allowed that."""


@dataclass(frozen=True, slots=True)
class Spend:
    """Replaces whatever is counted under this key. So a write that is resent counts once."""

    key: str
    at: float
    charges: tuple[Charge, ...] = ()


class Balance(Frozen):
    """What an account has used in the window that ends now."""

    account: str
    used: Amount
    frees_at: float | None = None
    """When `wanted` will fit, if it does not now and ever can."""
    wanted: Amount = Decimal(0)


def amount_text(amount: Decimal) -> str:
    return f"{amount.normalize():,f}"
