"""What a run is asked to do, and what it inherits from its conversation."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

from pydantic import Field, ValidationError, field_validator

from sayso.contracts.configuration import Goal, Limits
from sayso.contracts.contract import Frozen
from sayso.core.outcomes import Outcome, Status
from sayso.policy.past_calls import PastCall, scalars
from sayso.privacy.vault import CARD, Secret, Vault

MAX_INTENT = 4000
MAX_PLAN = 100_000
REMEMBERED_RUNS = 20
REMEMBERED_SECRETS = 2000
REMEMBERED_WRITES = 10
"""Of each run, for the planner."""
MAX_MEMORY = 64_000
"""Characters in all that `remember` keeps for one user."""
REMEMBERED_CHARACTERS = 400_000

Dumped = Any
"""A value with its origins, as `language.values.dump` writes it."""


class Request(Frozen):
    intent: str = Field(min_length=1, max_length=MAX_INTENT, pattern=r"\S")
    plan: str | None = Field(default=None, max_length=MAX_PLAN)
    conversation_id: str | None = Field(default=None, pattern=r"^[A-Za-z0-9_.:-]{1,128}$")
    mode: Literal["auto", "review", "dry_run"] = "auto"
    strictness: Literal["balanced", "strict"] = "balanced"
    on_failure: Literal["keep", "undo"] = "keep"
    goal: Goal = Goal()

    @field_validator("goal")
    @classmethod
    def _names_real_limits(cls, goal: Goal) -> Goal:
        try:
            Limits.model_validate(goal.limits)
        except ValidationError as invalid:
            first = invalid.errors()[0]
            raise ValueError(
                f"limits.{first['loc'][0]}: {first['msg']}. "
                f"The limits are {', '.join(Limits.model_fields)}"
            ) from None
        return goal


class WriteSummary(Frozen):
    tool: str
    args: Dumped
    verdict: Status | None
    """None if it was not settled."""
    is_undo: bool = False


class DialogueTurn(Frozen):
    intent: str
    question: str | None = None
    """What the run asked back, unless that cannot be shown to a planner."""
    outcome: Outcome | None = None
    """None if the run had not finished."""
    writes: tuple[WriteSummary, ...] = ()
    earlier_writes: int = 0
    """How many more it made before those."""


class EarlierRun(Frozen):
    """A run that a context was made from, as far as it had come."""

    run_id: str
    seq: int
    finished: bool
    has_secrets: bool


class ConversationContext(Frozen):
    """What one run leaves to later ones, or the sum of that over a conversation."""

    dialogue: tuple[DialogueTurn, ...] = ()
    secrets: tuple[Secret, ...] = ()
    facts: tuple[PastCall, ...] = ()
    shown: Dumped = None
    it: Dumped = None
    latest: Literal["shown", "it"] | None = None
    """Which of the two is the newer."""
    sources: tuple[EarlierRun, ...] = ()
    """Newest first. A journal stores only these, so nothing of a run outlives it in a copy."""

    def as_stored(self) -> "ConversationContext":
        return ConversationContext(sources=self.sources) if self.sources else self

    def texts(self) -> Iterator[str]:
        """All that a model may be shown of it."""
        data = [self.shown, self.it, *(said.model_dump() for said in self.dialogue)]
        return map(str, scalars(data))

    @classmethod
    def of(cls, newest_first: Sequence["ConversationContext"]) -> "ConversationContext":
        """An unfinished run makes its context again when it resumes, and needs the same one."""
        vault = Vault(secret for each in reversed(newest_first) for secret in each.secrets)
        whole = cls(
            dialogue=tuple(said for each in reversed(newest_first) for said in each.dialogue),
            secrets=vault.secrets,
            facts=within_memory([fact for each in reversed(newest_first) for fact in each.facts]),
            shown=next((each.shown for each in newest_first if each.shown is not None), None),
            latest=next((each.latest for each in newest_first if each.latest), None),
            it=next((each.it for each in newest_first if each.it is not None), None),
        )
        return whole._trimmed(vault) if len(whole.secrets) > REMEMBERED_SECRETS else whole

    def _trimmed(self, vault: Vault) -> "ConversationContext":
        """Without the oldest personal values, but for those that a model would then see bare."""
        shown = {each.value for each in vault.found_in(self.texts())}
        old, new = self.secrets[:-REMEMBERED_SECRETS], self.secrets[-REMEMBERED_SECRETS:]
        quoted = (each for each in old if each.value in shown or each.type == CARD)
        return self.model_copy(update={"secrets": (*quoted, *new)})


def within_memory(facts: Sequence[PastCall]) -> tuple[PastCall, ...]:
    """Forgets the text of the oldest results. The calls themselves stay, for ordering."""
    room, kept = REMEMBERED_CHARACTERS, []
    for fact in reversed(facts):
        size = len(fact.text or "")
        kept.append(fact if size <= room else fact.model_copy(update={"text": ""}))
        room -= size if size <= room else 0
    return tuple(reversed(kept))
