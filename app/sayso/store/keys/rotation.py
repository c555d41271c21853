"""Rewraps every stored key under a new master key, while servers keep running.

Both secrets are kept until the last row is rewrapped, so a rotation can be killed at any point and
run again. One of the store's own keys is rewrapped first and the others last. In between, a process
that has only one of the secrets is refused at start-up.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import Connection, bindparam, select

from sayso.store.db.sqlite_scrub import scrub
from sayso.store.db.tables import store_keys, user_keys
from sayso.store.errors import StoreError
from sayso.store.keys import cipher
from sayso.store.keys.keyring import PRIMARY, PURPOSES, STORE_KEYS, Keyring, UserKey, wrapping_key
from sayso.store.keys.master_key import MasterKey, derive, save_secrets
from sayso.store.store import Store

KEYS_PER_COMMIT = 500

_REWRAP = user_keys.update().where(user_keys.c.id == bindparam("key_id"))


@dataclass(frozen=True, slots=True)
class Rotation:
    users: int
    damaged: int  # Users' keys that no secret opened. They were left unchanged.
    retired: Path | None = None  # The file that keeps the old secret, for older backups.


async def rotate(store: Store, master: MasterKey) -> Rotation:
    """Rotates to the last given secret. A key file gains a new secret, then loses the old one."""
    if master.path is None:
        if len(set(master.secrets())) < 2:
            raise StoreError(
                "SAYSO_MASTER_KEY holds one key. Make another with `openssl rand -base64 32`, "
                "restart every Sayso process with SAYSO_MASTER_KEY=OLD,NEW, then rotate."
            )
        return await _rewrap(store, master.secrets()[-1])
    path = master.path.resolve()
    try:
        with FileLock(path.with_name("rotation.lock"), thread_local=False, blocking=False):
            if len(master.secrets()) == 1:
                save_secrets(path, [*master.secrets(), cipher.new_key()], replace=True)
            *old, new = master.secrets()
            rotation = await _rewrap(store, new)
            retired = path.with_name(f"retired-{derive(old[0], 'name').hex()[:8]}.key")
            save_secrets(retired, old, replace=True)
            save_secrets(path, [new], replace=True)
    except Timeout:
        raise StoreError("Another rotation is under way.") from None
    except OSError as error:
        raise StoreError(f"Cannot replace the master key at {path}: {error.strerror}.") from error
    return replace(rotation, retired=retired)


async def _rewrap(store: Store, secret: bytes) -> Rotation:
    write, rewrapper = store.database.write, _Rewrapper(store.keyring, wrapping_key(secret))
    await write(partial(rewrapper.rewrap_store_keys, [PRIMARY]))
    while await write(rewrapper.rewrap_user_keys):
        pass
    await write(rewrapper.finish)
    await scrub(store.database)
    return Rotation(rewrapper.rewrapped, rewrapper.damaged)


class _Rewrapper:
    def __init__(self, keyring: Keyring, wrapping: bytes) -> None:
        self._keyring, self._wrapping = keyring, wrapping
        self._after = ""
        self.rewrapped = self.damaged = 0

    def rewrap_store_keys(self, purposes: Sequence[str], connection: Connection) -> None:
        wanted = STORE_KEYS.where(store_keys.c.purpose.in_(purposes)).with_for_update()
        for purpose, wrapped in connection.execute(wanted).all():
            if not (key := self._keyring.open(wrapped, "store", purpose)):
                raise _superseded()
            new = cipher.seal(self._wrapping, key, "store", purpose)
            connection.execute(store_keys.update().filter_by(purpose=purpose).values(wrapped=new))

    def rewrap_user_keys(self, connection: Connection) -> bool:
        """Rewraps the next batch. Returns False when none is left."""
        self._require_not_superseded(connection)
        following = select(user_keys).where(user_keys.c.id > self._after).order_by(user_keys.c.id)
        rows = connection.execute(following.limit(KEYS_PER_COMMIT)).all()
        rewrapped = [
            {"key_id": key_id, "wrapped": cipher.seal(self._wrapping, key, "user", user_id, key_id)}
            for key_id, user_id, wrapped in rows
            if (key := self._keyring.unwrap(user_id, UserKey(key_id, wrapped)))
        ]
        if rewrapped:
            connection.execute(_REWRAP, rewrapped)
        self.rewrapped += len(rewrapped)
        self.damaged += len(rows) - len(rewrapped)
        before, self._after = self._after, rows[-1].id if rows else self._after
        return self._after != before  # A damaged id could be returned again and again.

    def finish(self, connection: Connection) -> None:
        self._require_not_superseded(connection)
        self.rewrap_store_keys([purpose for purpose in PURPOSES if purpose != PRIMARY], connection)

    def _require_not_superseded(self, connection: Connection) -> None:
        if self._keyring.current_wrapping_key(connection) != self._wrapping:
            raise _superseded()


def _superseded() -> StoreError:
    return StoreError("Another rotation, to another key, has overtaken this one. Keep every key.")
