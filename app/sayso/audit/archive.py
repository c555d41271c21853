"""Past runs, straight from the store. It drives nothing, so it works beside a running server."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

from sayso.config.settings import Settings
from sayso.contracts.roles import User
from sayso.contracts.rulebook import Rulebook
from sayso.core import events as e
from sayso.core.fold import fold
from sayso.core.state import RunState
from sayso.privacy.vault import Vault
from sayso.runtime.bootstrap import master_key
from sayso.runtime.history.contexts import with_context
from sayso.runtime.history.known_values import KnownValues
from sayso.runtime.journals import Journals
from sayso.store.errors import StoreError
from sayso.store.store import Store, open_store
from sayso.views.viewer import Viewer

Masking = Callable[[Any], Any]


@dataclass(frozen=True)
class PastRun:
    journal: Sequence[e.LoggedEvent]
    rulebooks: Mapping[str, Rulebook]
    run: RunState
    known: Vault = field(default_factory=Vault)
    """The personal values in all of its requester's runs."""
    missing: Sequence[str] = ()
    """The earlier runs of its conversation that have expired or fail verification."""

    @property
    def rulebook(self) -> Rulebook:
        return self.rulebooks[self.run.rulebook]

    def masking(self, *others: Rulebook, clear: bool) -> Masking:
        """What the requester sees if `clear`, else what anyone else would."""
        requester = self.run.start.user
        user = requester if clear else User(id=f"not {requester.id}")
        rulebooks = [*self.rulebooks.values(), *others]
        return Viewer(user, self.rulebook, self.journal, rulebooks, known=self.known).masked


class Archive:
    def __init__(self, store: Store) -> None:
        self._store, self._journals = store, Journals(store)
        self._known = KnownValues(store, self._journals)
        self._rulebooks: dict[str, Rulebook] = {}

    async def get(self, run_id: str, *, well_formed: bool = False) -> PastRun:
        """Raises `Tampered` for a journal that is not as it was written."""
        journal = await self._journals.read(run_id, well_formed=well_formed)
        if not journal:
            raise StoreError(f"There is no run {run_id!r:.80} in {self._store.database.name}.")
        events = (logged.event for logged in journal)
        used = {each.rulebook for each in events if isinstance(each, e.Started | e.Resumed)}
        for digest in used - self._rulebooks.keys():
            stored = await self._store.rulebooks.get(digest)
            self._rulebooks[digest] = Rulebook.model_validate(stored)
        journal, missing = await with_context(self._journals, journal)
        run, rulebooks = fold(journal), {digest: self._rulebooks[digest] for digest in used}
        known = await self._known.of(run.start.user.id)
        return PastRun(journal, rulebooks, run, known, [each.run_id for each in missing])

    async def run_ids(self) -> AsyncIterator[str]:
        """Newest first."""
        cursor = None
        while True:
            rows, cursor = await self._store.runs.page(cursor=cursor)
            for row in rows:
                yield row.id
            if cursor is None:
                return


@asynccontextmanager
async def open_existing(settings: Settings) -> AsyncIterator[Store]:
    # Opening a store makes one, which would only hide a mistaken folder.
    if not settings.database_url and not (settings.data_dir / "sayso.db").exists():
        raise StoreError(f"There is no journal in {settings.data_dir}. Set SAYSO_DATA_DIR.")
    async with open_store(settings.database, master_key(settings)) as store:
        yield store


@asynccontextmanager
async def open_archive(settings: Settings) -> AsyncIterator[Archive]:
    async with open_existing(settings) as store:
        yield Archive(store)
