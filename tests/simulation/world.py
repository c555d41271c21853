"""The systems that runs write to, the faults on the way, and a record of what really happened."""

from dataclasses import dataclass
from itertools import accumulate
from math import inf

from sayso.contracts.messages import ToolReply
from tests.simulation.editions import IDEMPOTENT, TIMEOUT, WRITES
from tests.simulation.plans import SIZES

WRITE_FAULTS = {
    # The reply, and whether the write takes effect.
    "unsent": ("unsent", False),
    "lost before the effect": ("lost", False),
    "lost after the effect": ("lost", True),
    "late landing": ("lost", True),
    "lying ok": ("ok", False),
    "error before the effect": ("error", False),
    "error after the effect": ("error", True),
    "invalid before the effect": ("invalid", False),
    "invalid after the effect": ("invalid", True),
}
READ_FAULTS = ("unsent", "lost", "error", "invalid")
SLOWEST_ANSWER = 0.03
SLOWEST_TO_SHOW = 2
_IN_LEDGER = ("pay", "refund", "post", "book", "file")
_SIGN = {"add": 1, "take": -1}


@dataclass
class Sending:
    """One write as it left Sayso, and what became of it."""

    run: str
    tool: str
    args: dict
    at: float
    fault: str | None
    reply: str
    id: str
    lands: float = inf
    shows: float = inf
    landed: bool = False
    forgotten: bool = False
    """The journal was restored from a backup that does not have it."""

    @property
    def write(self):
        """The same for every attempt at one write."""
        return self.args["ref"]

    @property
    def takes_effect(self):
        return self.lands < inf


class World:
    def __init__(self, rng, clock, seen):
        self._rng, self._clock, self._seen = rng, clock, seen
        self._write_trouble = rng.choice((0, 0.2, 0.4, 0.7))
        self._faults = rng.sample(list(WRITE_FAULTS), rng.choice((2, 3, len(WRITE_FAULTS))))
        self._read_trouble = rng.choice((0, 0, 0.03, 0.15))
        self._outages = {}
        if rng.random() < 0.04:
            self.outage("price")
        self.sendings = []
        self.effects = []
        """The sendings that have landed, in that order."""
        self.prices = [(0.0, rng.randint(2, 5))]

    def call(self, run, tool, args, settle, answer):
        """`settle` is the promise of the contract in force, which the world keeps."""
        if tool in WRITES:
            self._write(run, tool, args, settle, answer)
        else:
            self._clock.after(self._latency(), self._read, tool, args, answer)

    def change_price(self):
        self._seen["fault", "price change"] += 1
        self.prices.append((self._clock.now, self._rng.randint(2, 9)))

    def _latency(self):
        return self._rng.uniform(0.002, SLOWEST_ANSWER)

    def _write(self, run, tool, args, settle, answer):
        rng, now, fault = self._rng, self._clock.now, None
        if self._is_down(tool):
            fault = "unsent"
        elif rng.random() < self._write_trouble:
            fault = rng.choice(self._faults)
        kind, takes_effect = WRITE_FAULTS.get(fault, ("ok", True))
        receipt = args["ref"][:8] if tool in IDEMPOTENT else len(self.sendings)
        sending = Sending(run, tool, args, now, fault, kind, f"id_{receipt}")
        self._hasten_stragglers()
        self.sendings.append(sending)
        self._seen["fault", fault or "none"] += 1
        arrives = now + self._latency()
        if fault == "late landing":
            sending.lands = sending.shows = now + TIMEOUT + rng.expovariate(1)
        elif takes_effect:
            sending.lands = sending.shows = arrives
            if rng.random() < 0.25:
                self._seen["fault", "lagging read-back"] += 1
                sending.shows += rng.uniform(0, SLOWEST_TO_SHOW if settle is None else settle)
        if takes_effect:
            self._clock.at(sending.lands, self._land, sending)
        if rng.random() < self._write_trouble / 6:
            self.outage(rng.choice((tool, "ledger", "ledger", "entry", "counter", "dial", "price")))
        reply = self._reply(kind, {"id": sending.id, "n": args["n"]})
        self._clock.at(now + TIMEOUT if kind == "lost" else arrives + 0.002, answer, reply)

    def _hasten_stragglers(self):
        """The worst moment for a late write to land is while another is being made."""
        soon = self._clock.now + 0.001
        for each in self.sendings:
            if each.fault == "late landing" and each.lands > soon and self._rng.random() < 0.5:
                self._seen["fault", "landing during another write"] += 1
                each.lands = each.shows = soon
                self._clock.at(soon, self._land, each)

    def _land(self, sending):
        if sending.landed:
            return  # It was hastened.
        sending.landed = True
        # What `idempotent` promises: a second copy does no harm, however late it comes.
        copies = (each for each in self.effects if each.write == sending.write)
        if sending.tool in IDEMPOTENT and (first := next(copies, None)):
            first.shows = min(first.shows, sending.shows)
        else:
            self.effects.append(sending)

    def outage(self, tool):
        self._seen["fault", "outage"] += 1
        self._outages[tool] = self._clock.now + self._rng.uniform(0.1, 6)

    def _is_down(self, tool):
        return self._clock.now < self._outages.get(tool, 0)

    def _read(self, tool, args, answer):
        kind = "unsent" if self._is_down(tool) else "ok"
        if self._rng.random() < self._read_trouble:
            kind = self._rng.choice(READ_FAULTS)
            self._seen["fault", f"read {kind}"] += 1
        reply = self._reply(kind, self._look(tool, args))
        self._clock.after(TIMEOUT if kind == "lost" else self._latency(), answer, reply)

    def _reply(self, kind, result):
        if kind == "invalid":
            return ToolReply("ok", structured={"unexpected": True})
        return ToolReply("ok", structured=result) if kind == "ok" else ToolReply(kind, "trouble")

    def _look(self, tool, args):
        shown = [each for each in self.effects if each.shows <= self._clock.now]
        match tool:
            case "ledger":
                entries = [
                    {"id": each.id} | {name: each.args[name] for name in ("n", "tag", "ref")}
                    for each in shown
                    if each.tool in _IN_LEDGER
                ]
                return {"entries": entries}
            case "entry":
                return {"exists": any(each.id == args["id"] for each in shown)}
            case "counter":
                return {"value": sum(map(_move, shown))}
            case "dial":
                return {"value": self._dial(self._clock.now)}
            case "stock":
                return {"sizes": list(SIZES)}
            case _:
                return {"value": self.prices[-1][1]}

    def lists(self, tag):
        return any(each.args["tag"] == tag and each.tool in _IN_LEDGER for each in self.effects)

    def dial_was(self, value, since):
        """Whether the dial has shown this value at any time since then."""
        changes = (each.shows for each in self.effects if since < each.shows <= self._clock.now)
        return any(self._dial(at) == value for at in (since, *changes))

    def stood_in_for(self, sending):
        """Whether earlier writes, showing only now, moved the counter as this one should have."""
        since, now = sending.at - SLOWEST_ANSWER, self._clock.now
        stragglers = (e for e in self.effects if e.at < sending.at and since < e.shows <= now)
        moves = accumulate(map(_move, sorted(stragglers, key=lambda each: each.shows)))
        return sending.tool in _SIGN and _move(sending) in moves

    def _dial(self, moment):
        shown = [each for each in self.effects if each.tool in IDEMPOTENT and each.shows <= moment]
        return shown[-1].args["n"] if shown else 1

    def prices_since(self, moment):
        earlier = [price for at, price in self.prices if at <= moment]
        return [earlier[-1], *(price for at, price in self.prices if at > moment)]


def _move(sending):
    return _SIGN.get(sending.tool, 0) * sending.args["n"]
