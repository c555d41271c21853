"""One call to a model, as the events that record it."""

import time
from collections.abc import Callable

from sayso.contracts.rulebook import Rulebook
from sayso.core import events as e
from sayso.core.commands import CallModel
from sayso.core.end.model_text import SentenceFilter
from sayso.core.state import RunState
from sayso.planning.models.models import Models
from sayso.planning.prompts.builder import build_prompt
from sayso.privacy.vault import Restorer, Vault


def prompt(run: RunState, rulebook: Rulebook, consult: CallModel) -> e.Prompted:
    messages = build_prompt(run, rulebook, consult.task)
    return e.Prompted(id=consult.id, step=consult.step, model_role=consult.role, prompt=messages)


async def ask(
    models: Models,
    prompted: e.Prompted,
    vault: Vault,
    hear: Callable[[str], None] | None,
    vetter: SentenceFilter | None = None,
) -> list[e.Event]:
    """With `hear`, the reply streams there, with real values in place of placeholders."""
    restorer, began = Restorer(vault), time.perf_counter()

    def shown(text: str) -> str:
        return vetter.feed(text) if vetter else text

    reply = await models.ask(
        prompted.model_role,
        [(message.role, message.content) for message in prompted.prompt],
        hear and (lambda piece: hear(shown(restorer.feed(piece)))),
    )
    if hear:
        hear(shown(restorer.rest()) + (vetter.rest() if vetter else ""))
    replied = e.Replied(
        id=prompted.id,
        model=reply.model,
        text=reply.text,
        error=reply.error,
        input_tokens=reply.input_tokens,
        output_tokens=reply.output_tokens,
        cost_usd=reply.cost_usd,
        withheld=vetter.withheld if vetter else 0,
        ms=round((time.perf_counter() - began) * 1000, 2),
    )
    return [replied]
