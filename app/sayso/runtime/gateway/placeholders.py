"""The placeholders that a user's agents see in results, and use in arguments.

Numbers go on from one session to the next, so an old placeholder never comes to mean another value.
Each spelling of a value has its own, so a file that is read and then saved is unchanged.
"""

import asyncio
import json
from collections import Counter, OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sayso.core.state import RunState
from sayso.privacy.vault import CARD, LITERAL, PLACEHOLDER, TYPES, Secret
from sayso.store.placeholders import PlaceholderRows, Summary

MAX_CACHED_USERS, MAX_CACHED_PLACEHOLDERS = 1000, 200_000


class MaskedValue(NamedTuple):
    spelling: str
    """The text that the placeholder replaced."""
    secret: Secret


@dataclass
class PlaceholderTable:
    by_placeholder: dict[str, MaskedValue] = field(default_factory=dict)
    by_spelling: dict[tuple[str, bool], str] = field(default_factory=dict)
    types: frozenset[str] = TYPES
    summary: Summary = field(default_factory=Summary)
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    def holds(self, placeholder: str) -> bool:
        return placeholder in self.by_placeholder

    def restore(self, data: Any, used: list[Secret]) -> Any:
        """Puts the values back into JSON data, and adds each of them to `used`."""
        if isinstance(data, dict):
            return {self.restore(k, used): self.restore(v, used) for k, v in data.items()}
        if isinstance(data, list):
            return [self.restore(item, used) for item in data]
        if not isinstance(data, str):
            return data

        def value(placeholder: str, *, is_whole: bool = False) -> str:
            masked = self.by_placeholder.get(placeholder)
            if masked is None or masked.secret.type == CARD:
                return placeholder
            used.append(masked.secret)
            # Alone in an argument, a value that was shown inside JSON text loses its escapes.
            is_escaped = masked.spelling == json.dumps(masked.secret.value)[1:-1]
            return masked.secret.value if is_whole and is_escaped else masked.spelling

        if self.holds(data):
            return value(data, is_whole=True)
        return PLACEHOLDER.sub(lambda found: value(found[0]), data)

    def add(self, seq: int, run_id: str, row: Any) -> None:
        self.summary = self.summary.plus(seq, run_id)
        for placeholder, spelling, fields in row or ():
            self.by_placeholder[placeholder] = MaskedValue(spelling, secret := Secret(**fields))
            self.by_spelling[spelling, secret.blocks] = placeholder
            if secret.type not in self.types:
                self.types |= {secret.type}


class Placeholders:
    def __init__(self, rows: PlaceholderRows) -> None:
        self._rows, self._cache = rows, OrderedDict[str, PlaceholderTable]()

    async def of(self, user_id: str) -> PlaceholderTable:
        """Returns the user's table as the database has it now."""
        summary = await self._rows.summary(user_id)
        table = self._cache.pop(user_id, None) or PlaceholderTable()
        self._cache[user_id] = table
        async with table.lock:
            if table.summary != summary:
                await self._read_into(table, user_id)
                if table.summary != await self._rows.summary(user_id):
                    table = self._cache[user_id] = PlaceholderTable()  # Rows were deleted.
                    await self._read_into(table, user_id)
        self._make_room()
        return table

    async def _read_into(self, table: PlaceholderTable, user_id: str) -> None:
        for row in await self._rows.read(user_id, table.summary.last_seq + 1):
            table.add(*row)

    async def mask(self, run: RunState, data: Any) -> Any:
        """Masks the run's personal values in JSON data. New placeholders are stored first."""
        found: dict[tuple[str, bool], Secret] = {}

        def collect(spelling: str, secret: Secret) -> str:
            spelling, secret = _identity(run, spelling, secret)
            found.setdefault((spelling, secret.blocks), secret)
            return ""

        await _compute(run, lambda: run.vault.mask(data, name=collect))
        if not found:
            return data
        table = await self._with(run, found)

        def name(spelling: str, secret: Secret) -> str:
            spelling, secret = _identity(run, spelling, secret)
            return table.by_spelling[spelling, secret.blocks]

        return await _compute(run, lambda: run.vault.mask(data, name=name))

    async def _with(self, run: RunState, found: dict[tuple[str, bool], Secret]) -> PlaceholderTable:
        """The table, once it has all these. Tries again if another call adds a row first."""
        user_id = run.start.user.id
        while True:
            table = await self.of(user_id)
            async with table.lock:
                new = {key: each for key, each in found.items() if key not in table.by_spelling}
                if not new:
                    return table
                counts, row = Counter(await self._rows.counts(user_id)), []
                for (spelling, _), secret in new.items():
                    counts[secret.type] += 1
                    row.append((f"<{secret.type}_{counts[secret.type]}>", spelling, vars(secret)))
                last_seq = table.summary.last_seq
                if await self._rows.append(user_id, last_seq, run.id, row, counts):
                    table.add(last_seq + 1, run.id, row)
                    return table

    def _make_room(self) -> None:
        cache = self._cache
        size = sum(len(table.by_placeholder) for table in cache.values())
        while len(cache) > MAX_CACHED_USERS or (size > MAX_CACHED_PLACEHOLDERS and len(cache) > 1):
            size -= len(cache.popitem(last=False)[1].by_placeholder)


def _identity(run: RunState, spelling: str, secret: Secret) -> tuple[str, Secret]:
    """Each run numbers its destroyed cards from 1. The keyed hash tells them apart across runs."""
    if secret.type == LITERAL and spelling.startswith(f"<{CARD}_"):
        number = spelling.strip("<>").rpartition("_")[2]
        for card in run.vault.secrets:
            if card.type == CARD and card.value.startswith(f"{number} "):
                return f"card {card.value.partition(' ')[2]}", Secret(type=CARD, value="")
    return spelling, secret


async def _compute(run: RunState, work: Callable[[], Any]) -> Any:
    return await asyncio.to_thread(work) if run.vault.is_large else work()
