"""Checking every chain, alone or against heads that were taken earlier and kept elsewhere."""

import hmac
import json
from collections import Counter
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass, field

from sayso.store.db.tables import MAX_SEQ
from sayso.store.errors import StoreError, Tampered
from sayso.store.journal.heads import Fault, Head
from sayso.store.store import Store

_MEANING: dict[Fault, str] = {
    "rolled_back": "it no longer reaches its head at entry {seq}",
    "deleted": "it had {seq} entries, and is gone with no tombstone",
    "restored": "it had been removed, and is back",
}


@dataclass(frozen=True, slots=True)
class AuditFinding:
    run_id: str
    fault: Fault
    detail: str


@dataclass
class Audit:
    counts: Counter[str] = field(default_factory=Counter)
    """Of `intact`, `erased` and `expired` runs, and of `heads` compared."""
    findings: dict[str, AuditFinding] = field(default_factory=dict)
    """The first for each run."""

    def find(self, run_id: str, fault: Fault, detail: str) -> None:
        self.findings.setdefault(run_id, AuditFinding(run_id, fault, detail))


async def verify(store: Store, heads: Iterable[str] | None = None) -> Audit:
    """`heads` are the lines that `export_heads` gave."""
    audit, departures = Audit(), []
    if heads is not None:
        for head in _read_heads(store, heads):
            audit.counts["heads"] += 1
            if fault := await store.heads.compare(head):
                departures.append((head.run_id, fault, _MEANING[fault].format(seq=head.seq)))
    departed = {run_id for run_id, *_ in departures}
    async for run_id in store.heads.run_ids():
        if (state := await _examine(store, run_id, audit)) and run_id not in departed:
            audit.counts[state] += 1
    for departure in departures:
        audit.find(*departure)
    return audit


async def _examine(store: Store, run_id: str, audit: Audit) -> str | None:
    """How the run stands, or None after a finding."""
    try:
        if await store.journal.read(run_id):
            # Read again: an erasure may have come between the two looks.
            if not (await store.heads.tombstone(run_id) and await store.journal.read(run_id)):
                return "intact"
            audit.find(run_id, "restored", _MEANING["restored"])
        elif not (stone := await store.heads.tombstone(run_id)):
            audit.find(run_id, "deleted", "its tombstone is not one that Sayso wrote")
        elif not stone.intact:
            audit.find(run_id, "altered", f"it failed verification when it was {stone.reason}")
        else:
            return stone.reason
    except Tampered as tampered:
        if await store.heads.ends_before(run_id, tampered.seq):
            audit.find(run_id, "cut_off", f"entry {tampered.seq} and all after it are gone")
        else:
            audit.find(run_id, "altered", f"it fails verification at entry {tampered.seq}")
    return None


async def export_heads(store: Store) -> AsyncIterator[str]:
    """A line for each run, and a last that seals them all. They say nothing of any user."""
    seal = store.heads.first_seal
    async for head in store.heads.all():
        seal = store.heads.seal(seal, head)
        line = {"run_id": head.run_id, "seq": head.seq, "link": head.link.hex()}
        yield json.dumps(line | {"removed": head.removed})
    yield json.dumps({"seal": seal.hex()})


def _read_heads(store: Store, lines: Iterable[str]) -> Iterable[Head]:
    seal, sealed = store.heads.first_seal, False
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        if sealed:
            raise StoreError(f"Line {number} of the heads follows their seal. Give one export.")
        if isinstance(found := _parse(line, number), Head):
            seal = store.heads.seal(seal, found)
            yield found
        elif not (sealed := hmac.compare_digest(found, seal)):
            raise StoreError("These heads have been changed, or are another database's.")
    if not sealed:
        raise StoreError("These heads are incomplete: their last line, the seal, is missing.")


def _parse(line: str, number: int) -> Head | bytes:
    try:
        match json.loads(line):
            case {"seal": str(seal)}:
                return bytes.fromhex(seal)
            case {"run_id": str(name), "seq": int(seq), "link": str(link), "removed": bool(gone)}:
                if 0 <= seq <= MAX_SEQ:
                    return Head(name, seq, bytes.fromhex(link), gone)
    except (ValueError, RecursionError):
        pass
    raise StoreError(f"Line {number} of the heads is not one that `sayso audit heads` prints.")
