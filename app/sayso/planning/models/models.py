"""Sends a prompt to the model for a role, with retries. A failure becomes a reply's `error`."""

import asyncio
import random
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Self

from sayso.backoff import backoff
from sayso.contracts.configuration import Model
from sayso.planning.models.messages import Messages, ModelFailure, ModelReply

if TYPE_CHECKING:
    from sayso.planning.models.providers import Provider

MAX_ATTEMPTS = 4
FIRST_RETRY_SECONDS = 0.25
MAX_RETRY_AFTER_SECONDS = 30
MAX_CHARACTERS = 200_000


class Models:
    def __init__(self, models: Mapping[str, Model]) -> None:
        fallback = {"reader": models["planner"]} if "planner" in models else {}
        self._models = fallback | dict(models)
        self._providers: dict[Model, Provider] = {}
        self._opening = asyncio.Lock()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        while self._providers:
            await self._providers.popitem()[1].close()

    async def ask(
        self, role: str, messages: Messages, on_text: Callable[[str], None] | None = None
    ) -> ModelReply:
        if not (model := self._models.get(role)):
            return ModelReply("", error=f"no model is configured as the {role}")
        stream = _Stream(on_text) if on_text else None
        try:
            provider = await self._provider(model)
            async with asyncio.timeout(model.timeout):
                reply = await _request_with_retries(provider, messages, stream, model.timeout)
            _check_length(len(reply.text))
            return reply
        except ModelFailure as failure:
            error = str(failure)
        except TimeoutError:
            error = f"the model did not finish within {model.timeout:g} s"
        except Exception as unexpected:
            error = f"the model's reply could not be used ({type(unexpected).__name__})"
        return ModelReply(model.name, "".join(stream.pieces) if stream else "", error)

    async def price(self, role: str, input_tokens: int, output_tokens: int) -> float | None:
        """What such a call would cost, if that is known. One that cannot be made costs nothing."""
        try:
            return (await self._provider(self._models[role])).price(input_tokens, output_tokens)
        except (KeyError, ModelFailure):
            return 0

    async def _provider(self, model: Model) -> "Provider":
        if model not in self._providers:
            async with self._opening:
                if model not in self._providers:
                    self._providers[model] = await asyncio.to_thread(_open, model)
        return self._providers[model]


def _open(model: Model) -> "Provider":
    """Import the providers only now: that takes seconds, and many processes never ask a model."""
    from sayso.planning.models.providers import Provider

    return Provider(model)


class _Stream:
    """Passes streamed text to a callback, keeps a copy, and limits its length."""

    def __init__(self, on_text: Callable[[str], None]) -> None:
        self._on_text, self._length = on_text, 0
        self.pieces: list[str] = []

    def __call__(self, piece: str) -> None:
        self._length += len(piece)
        _check_length(self._length)
        self.pieces.append(piece)
        self._on_text(piece)


async def _request_with_retries(
    provider: "Provider", messages: Messages, stream: _Stream | None, timeout: float
) -> ModelReply:
    for retry in range(MAX_ATTEMPTS - 1):
        try:
            return await provider.request(messages, stream)
        except ModelFailure as failure:
            # Text that was streamed to the caller cannot be taken back, so it rules out a retry.
            if not failure.transient or (stream and stream.pieces):
                raise
            if (delay := failure.retry_after) is None:
                delay = backoff(retry, FIRST_RETRY_SECONDS) * random.uniform(1, 1.5)
            elif delay > min(MAX_RETRY_AFTER_SECONDS, timeout):
                raise ModelFailure(f"{failure}, and asks for a wait of {delay:.0f} s") from None
            await asyncio.sleep(delay)
    return await provider.request(messages, stream)


def _check_length(length: int) -> None:
    if length > MAX_CHARACTERS:
        raise ModelFailure(f"the model's reply is longer than {MAX_CHARACTERS:,} characters")
