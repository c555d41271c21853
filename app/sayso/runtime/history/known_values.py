"""The personal values in all of a user's retained runs, and screening that draws on them."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from sayso.core import events as e
from sayso.core.personal.values import held_in
from sayso.core.request import ConversationContext
from sayso.core.state import RunState
from sayso.privacy.screening import CardNumbers, Detect, RunDetector
from sayso.privacy.vault import Secret, Vault
from sayso.runtime.history.contexts import UNREADABLE, recalled
from sayso.runtime.journals import Journals
from sayso.store.journal import payloads
from sayso.store.personal_values import Values, Version
from sayso.store.store import Store
from sayso.views.viewer import Viewer

CACHED_USERS = 1000
CACHED_VALUES = 200_000
LONG_READ = 50_000
"""Bytes. More than this is worked on in a thread, so that other runs go on meanwhile."""
FINGERPRINT_BYTES = 6


@dataclass
class _Cached:
    vault: Vault = field(default_factory=Vault)
    version: Version = field(default_factory=Version)
    last_added: int = 0
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class KnownValues:
    def __init__(self, store: Store, journals: Journals) -> None:
        self._store, self._journals = store, journals
        self._cache = OrderedDict[str, _Cached]()

    async def of(self, user_id: str) -> Vault:
        """As the database has them now. Only rows that this process has not seen are read."""
        version = await self._store.personal_values.version(user_id)
        if not version.rows:
            self._cache.pop(user_id, None)
            return Vault()
        cached = self._cache.setdefault(user_id, _Cached())
        self._cache.move_to_end(user_id)
        async with cached.lock:
            if cached.version != version:
                await self._refresh(user_id, cached, version)
                self._make_room()
            return cached.vault

    async def given_to(self, reader: Viewer) -> Viewer:
        """The reader, with all that must be masked for them beyond the run's own values."""
        if reader.is_requester or not reader.may_look:
            return reader
        start = reader.journal[0].event
        assert isinstance(start, e.Started)
        sources = [each for each in start.context.sources if each.has_secrets]
        context, _ = await recalled(self._journals, sources)
        return replace(reader, inherited=context.secrets, known=await self.of(start.user.id))

    async def detector(
        self,
        detect: Detect,
        user_id: str,
        conversation_id: str,
        context: ConversationContext,
        memory: object,
        own: Iterable[Secret] = (),
    ) -> RunDetector:
        def fingerprint(digits: str) -> str:
            keyed = self._store.keyring.blind("card", user_id, conversation_id, digits)
            return keyed[:FINGERPRINT_BYTES].hex()

        cards = CardNumbers(fingerprint, (*context.secrets, *own))
        cards.reserve(str((memory, context.dialogue, context.shown, context.it)))
        return RunDetector(detect, await self.of(user_id), cards)

    async def detector_for(self, detect: Detect, run: RunState) -> RunDetector:
        start = run.start
        whose = start.user.id, start.conversation_id
        detector = await self.detector(
            detect, *whose, start.context, start.memory, run.vault.secrets
        )
        return replace(detector, own=run.vault)

    async def _refresh(self, user_id: str, cached: _Cached, version: Version) -> None:
        read = self._store.personal_values.read
        rows, vault, seen = await read(user_id, cached.last_added), cached.vault, cached.version
        if cached.last_added and seen.plus(rows) != version:  # Some have gone, or came in late.
            rows, vault, seen = await read(user_id), Vault(), Version()
        rows = await self._filled(user_id, rows)
        if sum(len(row.payload or b"") for row in rows) > LONG_READ:
            cached.vault = await asyncio.to_thread(_with_values, vault, rows)
        else:
            cached.vault = _with_values(vault, rows)
        cached.version = seen.plus(rows)
        cached.last_added = rows[-1].added_ns if rows else cached.last_added

    async def _filled(self, user_id: str, rows: Sequence[Values]) -> list[Values]:
        """Runs that are older than the table get their values from their journals, once."""
        filled = {}
        for row in rows:
            if row.payload is None:
                journal: Sequence[e.LoggedEvent] = ()
                with suppress(*UNREADABLE):
                    journal = await self._journals.read(row.run_id)
                held = [each.model_dump() for each in held_in(each.event for each in journal)]
                filled[row] = row._replace(payload=payloads.encode(held))
                await asyncio.sleep(0)
        if filled:
            await self._store.personal_values.fill(user_id, list(filled.values()))
        return [filled.get(row, row) for row in rows]

    def _make_room(self) -> None:
        values = sum(len(each.vault) for each in self._cache.values())
        while len(self._cache) > CACHED_USERS or (values > CACHED_VALUES and len(self._cache) > 1):
            values -= len(self._cache.popitem(last=False)[1].vault)


async def screened(
    ask: Callable[[], Awaitable[list[e.Event]]], role: str, detector: RunDetector
) -> list[e.Event]:
    """A model's reply, with the personal values that it has put in its own words."""
    events = await ask()
    for place, event in enumerate(events):
        if isinstance(event, e.Replied):
            if len(event.text) > LONG_READ:
                found = await asyncio.to_thread(detector.in_reply, event.text, role)
            else:
                found = detector.in_reply(event.text, role)
            events[place] = event.model_copy(update={"personal": found})
    return events


def _with_values(vault: Vault, rows: Sequence[Values]) -> Vault:
    secrets = [Secret(**each) for row in rows for each in payloads.decode(row.payload or b"[]")]
    return vault.plus(secrets).indexed()
