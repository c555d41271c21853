"""One architecture's go at one task: what it says of itself, and what it spent."""

from dataclasses import dataclass, field
from typing import Literal

from sayso.language.eval import evaluator as ev
from sayso.language.syntax.parser import ParsedPlan
from sayso.language.values import text_of
from sayso.planning.models.models import ModelReply

Claim = Literal["done", "declined", "failed", "unknown"]


@dataclass
class Attempt:
    claim: Claim = "failed"
    reply: str = ""
    replans: int | None = 0
    """None where there are no plans."""
    seconds: float = 0
    model_replies: list[ModelReply] = field(default_factory=list)
    judged: list[tuple[ParsedPlan, bool]] = field(default_factory=list)
    """Each plan that the critic read before anything had run, and whether it objected."""


def claim_of(end: ev.End | None) -> tuple[Claim, str]:
    """What a plan that ends so tells the user."""
    match end:
        case ev.Answer(text):
            return "done", "" if text is None else text_of(text)
        case ev.Ask(text) | ev.Refuse(text):
            return "declined", text_of(text)
    return "failed", ""
