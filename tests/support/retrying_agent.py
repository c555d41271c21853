"""An agent that sends a call again after every error and time-out, whatever the error says."""

from contextlib import suppress

from tests.support.gateway import run_of, text_of

TRIES = 3


def unfinished(result):
    """A server that is called directly says nothing of a run."""
    return "sayso/run" in (result.meta or {}) and run_of(result)["status"] != "finished"


async def to_the_end(call, result, person):
    """Lets `person` deal with the run while it is unfinished, and returns the call's own result."""
    while unfinished(result):
        await person(run_id := run_of(result)["id"])
        result = await call("sayso__wait", {"run_id": run_id})
    return result


async def insist(call, tool, args, person=None):
    """Returns whether the agent was told that the write happened, or None if nobody could tell.

    `call(tool, args)` returns an MCP result, or raises `TimeoutError`.
    """
    told = []
    for _ in range(TRIES):
        with suppress(TimeoutError):
            result = await call(tool, args)
            if unfinished(result):  # That is an error too.
                result = await to_the_end(call, await call(tool, args), person)
            if not result.is_error:
                return True
            told.append(text_of(result))
    if any(text.startswith("ALREADY DONE") for text in told):
        return True
    return None if told and told[-1].startswith("UNKNOWN") else False
