"""Asks a model for realistic values. Code still chooses the calls and the records they name."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from sayso.authoring.propose.examples import ModelExamples
from sayso.contracts.configuration import Model
from sayso.contracts.tool import Tool
from sayso.core.models.calls import MalformedReply, json_in
from sayso.planning.models.models import Models
from sayso.planning.prompts.builder import prompt
from sayso.planning.prompts.tool_list import signature_and_notes

MAX_WRITES = 100
_MAX_CONCURRENT = 4


async def model_examples(
    model: Model,
    writes: Sequence[Tool],
    scrub: Callable[[Tool, str], str],
    notify: Callable[[str], None],
) -> ModelExamples:
    """After one failed call it makes no more."""
    found: dict[str, dict[str, Any]] = {}
    semaphore, failures = asyncio.Semaphore(_MAX_CONCURRENT), list[str]()

    async def ask(write: Tool) -> None:
        signature, notes = signature_and_notes(write)
        question = scrub(write, "\n".join([f"The write is {write.name}.", signature, *notes]))
        async with semaphore:
            if failures:
                return
            reply = await models.ask("planner", [("system", prompt("values")), ("user", question)])
        if reply.error:
            failures.append(reply.error)
            return
        with suppress(MalformedReply):
            if isinstance(values := json_in(reply.text), dict):
                found[write.name] = values

    asked = writes[:MAX_WRITES]
    notify(f"Asking {model.name} for values for {len(asked)} of {len(writes)} writes.")
    async with Models({"planner": model}) as models:
        await asyncio.gather(*map(ask, asked))
    if failures:
        notify(f"Some values come from the schemas alone: {failures[0]}.")
    return found
