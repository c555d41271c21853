"""Bulk jobs in the simulation: loops of attempted writes, and what their retries may send."""

from sayso.contracts.configuration import Goal
from sayso.core import events as e
from sayso.core.plan.retry_plan import retry_plan
from sayso.core.request import Request
from sayso.language.values import load, lower
from tests.simulation.oracle import Broken
from tests.simulation.plans import Block, Script, Wish

TOOLS = ("pay", "pay", "pay", "add", "put", "post", "notify")
AMOUNTS = (1, 2, 2, 3, 4, 9)
"""A payment of the last is refused at most prices."""
EXPECTED = ["one yes", "row asked again", "refused row", "failed row", "retry", "second retry"]


def is_bulk(seed):
    return seed % 20 == 2


def job(rng):
    rows = [(f"r{number}", rng.choice(AMOUNTS)) for number in range(rng.randint(2, 5))]
    lines, tools = [f"for tag, n in {rows}:"], rng.choices(TOOLS, k=rng.choice((1, 1, 2)))
    for place, tool in enumerate(tools):
        call = f'w.{tool}(tag=tag + "{place}", n=n)'
        lines.append(f"    attempt({call})" if rng.random() < 0.75 else f"    {call}")
    writes = [(tool, f"{tag}{place}", n) for tag, n in rows for place, tool in enumerate(tools)]
    return _wish("\n".join(lines), writes, on_failure=rng.choices(("keep", "undo"), (6, 1))[0])


def retry_of(retry):
    return _wish(retry_plan(retry), _rows(retry))


def _wish(text, writes, **options):
    request = Request(intent="Do them all", plan=text, goal=Goal(), **options)
    return Wish(Script((Block(text, tuple(writes)),), may_be_edited=False), request)


def _rows(retry):
    rows = ((row.tool, lower(load(row.args))) for row in (retry.rows if retry else ()))
    return [(tool.removeprefix("w."), args["tag"], args["n"]) for tool, args in rows]


def check_retry(run, story, sendings):
    """A retry offers exactly the rows that are known to have changed nothing, in order."""
    offered = _rows(run.end.retry)
    if offered != [row for row in story.script.writes if row in offered]:
        raise Broken("wrong retry", f"{run.id} offers {offered}")
    sent = [each for each in sendings if each.run == run.id]
    done = {(each.tool, each.args["tag"], each.args["n"]) for each in sent if each.takes_effect}
    if not done.isdisjoint(offered):
        raise Broken("duplicate", f"{run.id} offers to retry {done.intersection(offered)}")
    standing = (each for each in run.writes.values() if each.verdict != "FAIL")
    tags = {each.intent.args["tag"] for each in (*standing, *run.denied.values())}
    left = [row for row in story.script.writes if row[1] not in tags]
    if run.end.retry and not run.end.retry.more and offered != left:
        raise Broken("wrong retry", f"{run.id} offers {offered}, and left {left}")


def reached(journal):
    events, shown = [logged.event for logged in journal], set()
    yield from ["retry"] * (events[0].retry is not None)
    yield from ["second retry"] * bool(events[0].retry and events[0].retry.of != "run_1")
    attempted = {each.step for each in events if isinstance(each, e.Intended) and each.attempted}
    for event in events:
        match event:
            case e.Refused():
                yield "refused row"
            case e.Settled(step=step, verdict="FAIL") if step in attempted:
                yield "failed row"
            case e.Waiting(wait="approval", by=None, steps=steps):
                payments = [step.id for step in steps if step.tool == "w.pay"]
                yield from ["one yes"] * (len(payments) > 2)
                yield from ["row asked again"] * (not shown.isdisjoint(payments))
                shown.update(payments)
