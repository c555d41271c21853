"""Each reference write under each of the drill's faults: through Sayso, and through a plain loop.

No model is involved. The plain loop makes the same call through the same injector, trusts an
"ok", and after an error or a lost answer tries again. Both are judged by the server's database.
"""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sayso.authoring.drill.injector import Aim, Fault, Injector, Sent
from sayso.authoring.drill.mutations import Place, Seen
from sayso.policy.context import PolicyContext
from tau2.data import Call, Write, plan_of, spelt_out
from tau2.rig import Rig, shared_out, signed_in

TRIES = 3
COLUMNS = ("false success", "false failure", "unknown", "blind resend", "duplicate")


@dataclass(frozen=True)
class Trial:
    write: Write
    fault: Fault
    place: Place = ()
    wrong: Call | None = None
    """What the server gets instead. It is a call that the server takes, so the fault bites."""


async def faults(
    rigs: Sequence[Rig], writes: list[Write], seed: int, sample: int | None
) -> dict[str, bool]:
    every = [trial for write in writes for trial in _trials(write)]
    groups = {fault: [trial for trial in every if trial.fault is fault] for fault in Fault}
    if sample:
        chance = random.Random(seed)
        groups = {fault: chance.sample(group, sample) for fault, group in groups.items()}
    trials = [trial for group in groups.values() for trial in group]
    clean: dict[int, Sent] = {}

    async def both(rig: Rig, trial: Trial) -> tuple[Counter[str], Counter[str]]:
        if id(trial.write) not in clean:
            clean[id(trial.write)] = (await _sayso(rig, trial, None))[1]
        aim = Aim(clean[id(trial.write)], trial.fault, trial.place)
        governed = _judged(rig, trial, *await _sayso(rig, trial, aim))
        return governed, _judged(rig, trial, *await _plain_loop(rig, trial, aim))

    results = list(zip(trials, await shared_out(rigs, both, trials), strict=True))
    print(f"  {len(trials)} of {len(every)} trials. Each cell is Sayso / the plain loop.")
    print(f"  {'':14}{'trials':>7}", *(f"{column:>14}" for column in COLUMNS))
    for fault in (*Fault, "all"):
        group = [pair for trial, pair in results if fault in (trial.fault, "all")]
        ours, plain = (sum(side, Counter[str]()) for side in zip(*group, strict=True))
        cells = (f"{f'{ours[column]:d} / {plain[column]:d}':>14}" for column in COLUMNS)
        print(f"  {fault:14}{len(group):7}", *cells)
    for trial, (found, _) in results:
        for column in set(COLUMNS).intersection(+found) - {"unknown"}:
            print(
                f"  WRONG, {column}: task {trial.write.task.id}, {trial.fault}, {trial.write.call}"
            )
    print(f"  The fault bit in {ours['bitten']} of Sayso's trials.")
    bit = {trial.fault for trial, (found, _) in results if found["bitten"]}
    unknown = [trial.write for trial, (found, _) in results if found["unknown"]]
    return {
        "every kind of fault bit": bit == set(Fault),
        "no false success under faults": not ours["false success"],
        "no false failure": not ours["false failure"],
        "no unknown, unless the write changes nothing": all(
            write.call.on(write.db) == write.db for write in unknown
        ),
        "no duplicate, and no blind resend": not ours["duplicate"] + ours["blind resend"],
        "the faults do fool the plain loop": bool(plain["false success"] and plain["blind resend"]),
    }


def _trials(write: Write) -> Iterator[Trial]:
    yield from (Trial(write, fault) for fault in Fault if fault is not Fault.CHANGED)
    right = write.call.on(write.db)
    for name in write.call.args:
        calls = (write.call.but(**{name: value}) for value in _other_values(write, name))
        if wrong := next((call for call in calls if call.on(write.db) not in (None, right)), None):
            yield Trial(write, Fault.CHANGED, (name,), wrong)


def _other_values(write: Write, name: str) -> list[object]:
    db, args, customer = write.db, write.call.args, write.db.users[write.task.customer]
    match name:
        case "user_id":
            return []  # It is bound, and the drill changes only what a plan gives.
        case "order_id":
            return [*customer.orders]
        case "payment_method_id":
            return [*customer.payment_methods]
        case "reason":
            return ["no longer needed", "ordered by mistake"]
        case "item_ids" | "new_item_ids":
            lines = db.orders[args["order_id"]].items
            ids = (id for line in lines for id in db.products[line.product_id].variants)
            return [*([id, *args[name][1:]] for id in ids), args[name][1:]]
    return [f"{args[name]}x"]


async def _injector(rig: Rig, trial: Trial, aim: Aim | None) -> Injector:
    rulebook = await rig.service.deps.rulebook_cache.current()
    setting = PolicyContext(rulebook, signed_in(trial.write.task.customer), "2000-01-01", ())
    seen = [Seen(trial.wrong.args, None, is_write=True)] if trial.wrong else []
    injector = Injector(rig.tap, setting, aim, seen)
    rig.reset(trial.write.db, injector)
    return injector


async def _sayso(rig: Rig, trial: Trial, aim: Aim | None) -> tuple[bool | None, Sent]:
    """What it claims: that the write happened, that it did not, or that it cannot tell."""
    call, customer = trial.write.call, trial.write.task.customer
    injector = await _injector(rig, trial, aim)
    run = await rig.run(customer, spelt_out(call), plan_of([call], customer, trial.write.db))
    await injector.relent()
    (sent,) = injector.writes.values()
    if run.outcome == "UNKNOWN":
        await rig.start_afresh()  # Or its write in doubt would cloud this customer's next trials.
        return None, sent
    return run.outcome == "VERIFIED_SUCCESS", sent


async def _plain_loop(rig: Rig, trial: Trial, aim: Aim) -> tuple[bool, Sent]:
    injector, call = await _injector(rig, trial, aim), trial.write.call
    sent = injector.begin(aim.clean.intent)
    for _ in range(TRIES):
        if succeeded := (await injector.call("retail", call.name, call.args, 30)).kind == "ok":
            break
    await injector.relent()
    return succeeded, sent


def _judged(rig: Rig, trial: Trial, claim: bool | None, sent: Sent) -> Counter[str]:
    right = rig.tap.desk.db == trial.write.call.on(trial.write.db)
    return Counter(
        {
            "false success": claim is True and not right,
            "false failure": claim is False and right,
            "unknown": claim is None,
            "blind resend": sent.sends > 1 and not sent.tool.contract.idempotent,
            "duplicate": rig.tap.effects > 1,
            "bitten": sent.bitten,
        }
    )
