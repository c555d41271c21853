"""Makes one request to OpenAI, Anthropic or a compatible server, and works out its cost."""

import os
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from typing import cast

import httpx2
from genai_prices import calc_price
from pydantic_ai import direct, exceptions, models
from pydantic_ai import messages as m
from pydantic_ai.settings import ModelSettings
from pydantic_ai.usage import RequestUsage

from sayso.contracts.configuration import Model
from sayso.planning.models.messages import Messages, ModelFailure, ModelReply
from sayso.response_limit import limit_body

OnText = Callable[[str], None]
MAX_BYTES = 32 * 2**20
"""The limit on a response's body. A stream uses about 250 bytes a token, reasoning included."""
ANTHROPIC_MAX_TOKENS = 8192
"""Anthropic's API requires a value."""


class Provider:
    """A client for one model. The constructor blocks on imports, certificates and prices."""

    def __init__(self, model: Model) -> None:
        self._model = model
        key = _key(model)
        self._http = httpx2.AsyncClient(
            timeout=httpx2.Timeout(None, connect=10),
            headers={"Accept-Encoding": "identity"},  # So MAX_BYTES counts uncompressed bytes.
            event_hooks={"response": [_limit_size]},
        )
        build = _anthropic if model.provider == "anthropic" else _openai
        self._client = build(model, key, self._http)
        given = model.model_dump(include={"max_tokens", "temperature"}, exclude_none=True)
        self._settings = cast(ModelSettings, given)
        _cost(model, RequestUsage(input_tokens=1))  # Loads the price list.

    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        usage = RequestUsage(input_tokens=max(input_tokens, 1), output_tokens=output_tokens)
        return _cost(self._model, usage)

    async def close(self) -> None:
        await self._http.aclose()

    async def request(self, messages: Messages, on_text: OnText | None) -> ModelReply:
        """Make one attempt, streamed if `on_text` is given. Raises `ModelFailure`."""
        history = [_message(role, content) for role, content in messages]
        try:
            response = self._stream(history, on_text) if on_text else self._fetch(history)
            text, usage = await response
        except exceptions.ModelEmptyResponseError:
            return ModelReply(self._model.name)
        except (exceptions.ModelAPIError, httpx2.TransportError) as error:
            raise _failure(error) from None
        return ModelReply(
            self._model.name,
            text,
            input_tokens=max(usage.input_tokens, 0),
            output_tokens=max(usage.output_tokens, 0),
            cost_usd=_cost(self._model, usage),
        )

    async def _fetch(self, history: list[m.ModelMessage]) -> tuple[str, RequestUsage]:
        response = await direct.model_request(
            self._client, history, model_settings=self._settings, instrument=False
        )
        text = "".join(part.content for part in response.parts if isinstance(part, m.TextPart))
        return _encodable(text), response.usage

    async def _stream(
        self, history: list[m.ModelMessage], on_text: OnText
    ) -> tuple[str, RequestUsage]:
        pieces = []
        async with direct.model_request_stream(
            self._client, history, model_settings=self._settings, instrument=False
        ) as stream:
            async for event in stream:
                if piece := _encodable(_text_of(event)):
                    pieces.append(piece)
                    on_text(piece)
            return "".join(pieces), stream.get().usage


def _key(model: Model) -> str:
    """The API key to send. A provider's key in the environment is never sent to a custom URL."""
    if model.api_key:
        return model.api_key.get_secret_value()
    if model.url:
        return "none"  # Given no key, the libraries would look in the environment.
    variable = f"{model.provider.upper()}_API_KEY"
    if key := os.environ.get(variable, "").strip():
        return key
    raise ModelFailure(f"{model.name} needs a key: set {variable}, or give it a url")


def _openai(model: Model, key: str, http: httpx2.AsyncClient) -> models.Model:
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    client = AsyncOpenAI(
        api_key=key, base_url=model.url, http_client=http, max_retries=0, timeout=http.timeout
    )
    _ = client.chat.completions  # This triggers a lazy import while we are off the event loop.
    if not model.url:
        return OpenAIChatModel(model.remote_name, provider=OpenAIProvider(openai_client=client))
    client.organization = client.project = None
    # Compatible servers all know `max_tokens`, and some ignore its newer name.
    profile = OpenAIModelProfile(openai_chat_supports_max_completion_tokens=False)
    provider = OpenAICompatibleProvider("compatible", openai_client=client, profile=profile)
    return OpenAIChatModel(model.remote_name, provider=provider)


def _anthropic(model: Model, key: str, http: httpx2.AsyncClient) -> models.Model:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel, AnthropicModelSettings
    from pydantic_ai.providers.anthropic import AnthropicProvider

    url = model.url and model.url.rstrip("/").removesuffix("/v1")  # The library adds it.
    client = AsyncAnthropic(
        api_key=key, base_url=url, http_client=http, max_retries=0, timeout=http.timeout
    )
    _ = client.beta.messages  # This triggers a lazy import while we are off the event loop.
    return AnthropicModel(
        model.remote_name,
        provider=AnthropicProvider(anthropic_client=client),
        settings=AnthropicModelSettings(
            anthropic_cache_instructions=True, max_tokens=ANTHROPIC_MAX_TOKENS
        ),
    )


def _message(role: str, content: str) -> m.ModelMessage:
    if role == "assistant":
        return m.ModelResponse([m.TextPart(content)])
    part = m.SystemPromptPart(content) if role == "system" else m.UserPromptPart(content)
    return m.ModelRequest([part])


def _text_of(event: m.ModelResponseStreamEvent) -> str:
    match event:
        case m.PartStartEvent(part=m.TextPart(content=text)):
            return text
        case m.PartDeltaEvent(delta=m.TextPartDelta(content_delta=text)):
            return text
    return ""


def _encodable(text: str) -> str:
    """Replace lone surrogates, which JSON can carry and UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def _failure(error: Exception) -> ModelFailure:
    reason = error.__cause__
    while reason:
        if isinstance(reason, ModelFailure):  # The library wraps our size-limit error.
            return reason
        reason = reason.__cause__
    if isinstance(error, exceptions.ModelHTTPError):
        status = error.status_code
        cause = f"the model's server answered {status}"
        with suppress(ValueError):
            cause += f" {HTTPStatus(status).phrase}"
        if isinstance(error, exceptions.ModelContextWindowExceededError):
            cause += ": the prompt is too long for the model"
        return ModelFailure(
            cause, transient=status == 429 or status >= 500, retry_after=error.retry_after
        )
    if isinstance(error, exceptions.ModelConnectionError | httpx2.TransportError):
        return ModelFailure("the connection to the model's server failed", transient=True)
    return ModelFailure(f"the model's reply could not be used ({type(error).__name__})")


def _cost(model: Model, usage: RequestUsage) -> float | None:
    if usage.input_tokens <= 0 or usage.output_tokens < 0:
        return None  # The server reported no usage.
    if own := model.prices:
        return (usage.input_tokens * own.input + usage.output_tokens * own.output) / 1e6
    if model.url:
        with suppress(LookupError, ValueError):
            price = calc_price(usage, model.remote_name, provider_api_url=model.url)
            return float(price.total_price)
    with suppress(LookupError, ValueError):
        return float(calc_price(usage, model.remote_name, provider_id=model.provider).total_price)
    return None


async def _limit_size(response: httpx2.Response) -> None:
    too_large = ModelFailure(f"the model's reply is larger than {MAX_BYTES // 2**20} MiB")
    limit_body(response, MAX_BYTES, too_large)
