"""Asking the model that holds a role. Whatever goes wrong comes back as a reply with an error."""

import asyncio
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, Self

from sayso.contracts.configuration import Model

Messages = Sequence[tuple[str, str]]
"""Each is `system`, `user` or `assistant`, and what it said."""

ATTEMPTS = 4
FIRST_PAUSE = 0.25
LONGEST_PAUSE = 30
MAX_CHARACTERS = 200_000


@dataclass(frozen=True, slots=True)
class ModelReply:
    model: str
    text: str = ""
    """With an error, the part that had been streamed."""
    error: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None


class ModelFailure(Exception):
    """Its text is in our own words: a server's may quote a key, or carry instructions."""

    def __init__(self, cause: str, *, passing: bool = False, wait: float | None = None) -> None:
        super().__init__(cause)
        self.passing, self.wait = passing, wait


class Provider(Protocol):
    async def request(self, messages: Messages, hear: Callable[[str], None] | None) -> ModelReply:
        """One attempt, streamed if someone hears it. Raises `ModelFailure`."""

    async def close(self) -> None: ...


class Models:
    def __init__(self, models: Mapping[str, Model]) -> None:
        fallback = {"reader": models["planner"]} if "planner" in models else {}
        self._models = fallback | dict(models)
        self._providers: dict[Model, Provider] = {}
        self._opening = asyncio.Lock()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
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
                return await _persist(provider, messages, stream, model.timeout)
        except ModelFailure as failure:
            error = str(failure)
        except TimeoutError:
            error = f"the model did not finish within {model.timeout:g} s"
        except Exception as unexpected:
            error = f"the model's reply could not be used ({type(unexpected).__name__})"
        return ModelReply(model.name, "".join(stream.pieces) if stream else "", error)

    async def _provider(self, model: Model) -> Provider:
        if model not in self._providers:
            async with self._opening:
                if model not in self._providers:
                    self._providers[model] = await asyncio.to_thread(_open, model)
        return self._providers[model]


def _open(model: Model) -> Provider:
    """The providers' libraries take seconds to import, and many processes never ask a model."""
    from sayso.planning.models.providers import Endpoint

    return Endpoint(model)


class _Stream:
    """Passes text on, and remembers that it has."""

    def __init__(self, on_text: Callable[[str], None]) -> None:
        self._on_text, self._length = on_text, 0
        self.pieces: list[str] = []

    def __call__(self, piece: str) -> None:
        self._length += len(piece)
        _check_length(self._length)
        self.pieces.append(piece)
        self._on_text(piece)


async def _persist(
    provider: Provider, messages: Messages, stream: _Stream | None, timeout: float
) -> ModelReply:
    attempt = 1
    while True:
        try:
            reply = await provider.request(messages, stream)
        except ModelFailure as failure:
            # Text that has been heard cannot be taken back.
            if not failure.passing or attempt == ATTEMPTS or (stream and stream.pieces):
                raise
            backoff = FIRST_PAUSE * 2 ** (attempt - 1) * random.uniform(1, 1.5)
            pause = backoff if failure.wait is None else failure.wait
            if failure.wait and failure.wait > min(LONGEST_PAUSE, timeout):
                raise ModelFailure(f"{failure}, and asks for a wait of {pause:.0f} s") from None
            await asyncio.sleep(pause)
            attempt += 1
        else:
            _check_length(len(reply.text))
            return reply


def _check_length(length: int) -> None:
    if length > MAX_CHARACTERS:
        raise ModelFailure(f"the model's reply is longer than {MAX_CHARACTERS:,} characters")
