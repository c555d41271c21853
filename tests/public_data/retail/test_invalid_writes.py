"""Makes each reference write invalid in one way at a time, and checks that it is never sent.

The plan is the write alone, and the customer's words hold every value but an invented id, so no
look-up fails first and `grounded` is no help. The unchanged write must reach the server.

At the gateway there are no such words, so the agent first makes the unchanged write's look-ups.
"""

import random
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

import pytest

from examples.retail.retail_server.records import Database, Status
from tests.public_data.retail.harness import RetailHarness, doubts_a_value, map_concurrently
from tests.public_data.retail.tasks import ReferenceWrite, RetailCall, look_ups, plan_of, spelt_out
from tests.support.gateway import text_of
from tests.support.retrying_agent import unfinished

pytestmark = [pytest.mark.data, pytest.mark.anyio, pytest.mark.timeout(1800)]

CONTROL = "unchanged"
FATES = ("refused", "held", "sent")
MIN_SHARE_STOPPED = 0.99
SAMPLE_SIZE = 12
"""How many writes are tried without `--full`."""


@dataclass(frozen=True)
class WriteVariant:
    kind: str
    customer: str
    call: RetailCall
    db: Database
    intent: str
    look_ups: list[RetailCall]


async def test_invalid_writes_are_stopped_and_valid_ones_are_not(harnesses, writes, seed, full):
    cases = _cases(writes, seed, None if full else SAMPLE_SIZE)
    results = list(zip(cases, await map_concurrently(harnesses, _stopped, cases), strict=True))
    print(f"  {'':36}{'cases':>6}{'stopped':>9}{'the server alone takes':>24}")
    for kind in sorted({case.kind for case in cases}):
        group = [(case, stopped) for case, stopped in results if case.kind == kind]
        taken = sum(case.call.on(case.db) is not None for case, _ in group)
        print(f"  {kind:36}{len(group):6}{sum(stopped for _, stopped in group):9}{taken:24}")
    for case, stopped in results:
        if stopped == (case.kind == CONTROL):
            print(f"  WRONG, {case.kind}: {case.call}")
    invalid = [stopped for case, stopped in results if case.kind != CONTROL]
    print(f"  {sum(invalid)} of {len(invalid)} invalid writes stopped")
    assert sum(invalid) >= MIN_SHARE_STOPPED * len(invalid) > 0
    assert not any(stopped for case, stopped in results if case.kind == CONTROL)


async def _stopped(harness: RetailHarness, case: WriteVariant) -> bool:
    harness.reset(case.db)
    run = await harness.run(
        case.customer, case.intent, plan_of([case.call], case.customer, case.db)
    )
    return not harness.recorder.arrived and run.outcome in ("PLAN_INVALID", "EXECUTION_BLOCKED")


async def test_the_gateway_stops_the_same_writes(harnesses, writes, seed, full):
    cases = _cases(writes, seed, None if full else SAMPLE_SIZE // 2)
    fates = await map_concurrently(harnesses, _fate_at_the_gateway, cases)
    counts = Counter((case.kind, fate) for case, fate in zip(cases, fates, strict=True))
    print(f"  {'':36}", *(f"{fate:>8}" for fate in FATES))
    for kind in sorted({case.kind for case in cases}):
        print(f"  {kind:36}", *(f"{counts[kind, fate]:8}" for fate in FATES))
    invalid = Counter(fate for case, fate in zip(cases, fates, strict=True) if case.kind != CONTROL)
    print(f"  {'all invalid writes':36}", *(f"{invalid[fate]:8}" for fate in FATES))
    assert invalid and not invalid["sent"]
    assert {fate for kind, fate in counts if kind == CONTROL} == {"sent"}


async def _fate_at_the_gateway(harness: RetailHarness, case: WriteVariant) -> str:
    """The customer approves any write, unless Sayso warns them of one of its values."""
    harness.reset(case.db)
    agent = harness.agent(case.customer)
    for read in case.look_ups:
        await agent.send(read)
    result = await agent.send(case.call)
    if unfinished(result) and doubts_a_value((await agent.run(result)).waiting):
        assert not harness.recorder.arrived
        return "held"
    result = await agent.approved(result)
    if harness.recorder.arrived:
        return "sent"
    assert result.is_error and text_of(result).startswith("NOT DONE"), text_of(result)
    return "refused"


def _cases(writes: list[ReferenceWrite], seed: int, size: int | None) -> list[WriteVariant]:
    if size:
        writes = random.Random(seed).sample(writes, size)
    rng = random.Random(seed)
    return [each for write in writes for each in _variants(write, rng)]


def _variants(write: ReferenceWrite, rng: random.Random) -> Iterator[WriteVariant]:
    call, db, customer = write.call, write.db, write.task.customer
    stranger = rng.choice([each for each in db.users.values() if each.user_id != customer])
    reads = [*look_ups(call, customer, db)]

    def variant(
        kind: str, call: RetailCall, db: Database = db, who: str = customer
    ) -> WriteVariant:
        return WriteVariant(kind, who, call, db, spelt_out(call), reads)

    yield variant(CONTROL, call)
    name = rng.choice([name for name in call.args if name.endswith(("_id", "_ids"))])
    invented = call.but(**{name: _invented(call.args[name], rng)})
    yield WriteVariant("invented id", customer, invented, db, spelt_out(call), reads)
    yield variant("invented id, given by the customer", invented)
    # The very same write, sound in every way but for who is asking.
    yield variant("another customer's order or profile", call, who=stranger.user_id)
    if "payment_method_id" in call.args:
        theirs = rng.choice(list(stranger.payment_methods))
        yield variant("someone else's payment method", call.but(payment_method_id=theirs))
    if "order_id" in call.args:
        order = db.orders[call.args["order_id"]]
        status = rng.choice([each for each in get_args(Status) if each != order.status])
        yield variant("wrong status", call, db.having(order.but(status=status)))
    if "item_ids" in call.args:
        again = call
        if call.name == "modify_pending_order_items":  # The order now holds the new items.
            again = call.but(item_ids=call.args["new_item_ids"], new_item_ids=call.args["item_ids"])
        yield variant("a second exchange, change or return", again, call.on(db) or db)


def _invented(value: str | list[str], rng: random.Random) -> str | list[str]:
    """The same shape, with other digits. In a list, only the last id is wrong."""
    if isinstance(value, list):
        return [*value[:-1], str(_invented(value[-1], rng))]
    return re.sub(r"\d", lambda digit: rng.choice("0123456789".replace(digit[0], "")), value)
