"""An agent that retries everything, through the gateway and on a direct connection.

The bank repeats a deposit or a payment as often as it is sent, so a second effect shows.
"""

import asyncio
from collections import Counter
from functools import partial

import pytest
from mcp import Client, MCPError
from pydantic import ValidationError

from sayso.contracts.roles import User
from tests.support import bank
from tests.support.gateway import gateway
from tests.support.retrying_agent import TRIES, insist

pytestmark = [pytest.mark.slow, pytest.mark.anyio]

CENTS, OPENING = 1200, 100_000
WRITES = {"deposit": {"cents": CENTS}, "pay": {"payee_id": "payee_rent", "cents": CENTS}}
FAULTS = ("lie", "touch", "error", "error_after_effect", "malformed", "hold_before", "hold_after")
COLUMNS = ("false success", "false failure", "unknown", "duplicate")


class Impatient:
    """A client whose time-out comes once the bank holds a call. The bank then goes on."""

    def __init__(self, world, client):
        self._bank, self._client = world.bank, client

    async def call(self, tool, args):
        answer = asyncio.create_task(self._client.call_tool(tool, args))
        held = asyncio.create_task(bank.until(self._holds))
        await asyncio.wait([answer, held], return_when=asyncio.FIRST_COMPLETED)
        held.cancel()
        if answer.cancel():
            self._bank.release()
            raise TimeoutError
        try:
            return answer.result()
        except (MCPError, ValidationError):
            raise TimeoutError from None  # An answer that cannot be read is as good as none.

    def _holds(self):
        return self._bank.sql("SELECT 1 FROM calls WHERE state = 'held'")


async def through_the_gateway(world, ann, owner, tool):
    person = ann.named(owner, "customer")

    async def decide(run_id):
        if waiting := (run := await person.get({"id": run_id}))["waiting"]:
            action = "reject" if waiting["kind"] == "in_doubt" else "approve"
            assert (await person.post_decision(run, action)).is_success

    async with gateway(person, User(id=owner, roles=("customer",))) as agent:
        await agent.ok("bank__account")
        return await insist(Impatient(world, agent.mcp).call, f"bank__{tool}", WRITES[tool], decide)


async def directly(world, owner, tool):
    args = WRITES[tool] | {"owner": owner} | ({"reference": "rent"} if tool == "pay" else {})
    async with Client(world.agent["url"]) as client:
        return await insist(Impatient(world, client).call, tool, args)


async def judged(world, tool, fault, attempt):
    world.bank.arm(tool, fault)
    claim = await attempt("ann_" + tool + fault)
    await bank.until(lambda: not world.bank.sql("SELECT 1 FROM calls WHERE state <> 'finished'"))
    assert 1 <= len(world.bank.calls(tool)) <= TRIES
    effects = abs(world.bank.account("ann_" + tool + fault)["balance_cents"] - OPENING) // CENTS
    await world.bank.empty()
    found = claim is True and not effects, claim is False and effects > 0, claim is None
    return Counter(dict(zip(COLUMNS, (*found, effects > 1), strict=True)))


@pytest.mark.usefixtures("bank_process")
async def test_retries_double_no_effect_and_no_failed_write_reads_as_a_success(world):
    ours, direct = Counter(), Counter()
    async with world.serving() as ann:
        for tool in WRITES:
            for fault in FAULTS:
                ours_attempt = partial(through_the_gateway, world, ann, tool=tool)
                ours += await judged(world, tool, fault, ours_attempt)
                direct += await judged(world, tool, fault, partial(directly, world, tool=tool))
    print(f"  {len(WRITES) * len(FAULTS)} trials. The gateway / a direct connection:")
    print(*(f"  {column}: {ours[column]} / {direct[column]}" for column in COLUMNS), sep="\n")
    assert ours["false success"] == ours["false failure"] == ours["duplicate"] == 0
    assert direct["false success"] and direct["duplicate"], "The faults must fool a direct client."
