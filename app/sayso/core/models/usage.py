"""The tokens that a run's model calls have used, and which calls are still under way."""

from dataclasses import dataclass, field

from sayso.core import events as e

BYTES_PER_TOKEN = 3
"""For a server that reports no usage. English has about four, so this errs towards too many."""


@dataclass(slots=True)
class TokenUsage:
    tokens: int = 0
    in_flight: set[str] = field(default_factory=set)
    most_tokens: int = 0
    """Of any one call for a plan's step. Only those calls run side by side."""
    most_usd: float = 0

    def count(self, prompted: e.Prompted, reply: e.Replied) -> None:
        tokens = reply.input_tokens or sum(_estimate(each.content) for each in prompted.prompt)
        tokens += reply.output_tokens or _estimate(reply.text)
        self.tokens += tokens
        self.in_flight.discard(reply.id)
        if prompted.step:
            self.most_tokens = max(self.most_tokens, tokens)
            self.most_usd = max(self.most_usd, reply.cost_usd or 0)


def _estimate(text: str) -> int:
    return len(text.encode(errors="replace")) // BYTES_PER_TOKEN
