"""What is left of a run that Sayso removed: enough to tell that from a deletion by anyone else."""

import hmac
from dataclasses import asdict, astuple, dataclass, fields
from typing import Any, Literal, Self

from sayso.store.db.prepared import AnyRow
from sayso.store.keys import cipher
from sayso.store.keys.keyring import Keyring

Reason = Literal["erased", "expired"]


@dataclass(frozen=True, slots=True)
class Tombstone:
    run_id: str
    last_seq: int
    last_link: bytes
    reason: Reason
    removed_at: float
    intact: bool
    """Its chain held when it was removed, so that removing a run cannot hide a change to it."""

    def row(self, keyring: Keyring) -> dict[str, Any]:
        return asdict(self) | {"seal": self._seal(keyring)}

    @classmethod
    def of(cls, keyring: Keyring, row: AnyRow) -> Self | None:
        """None unless Sayso wrote this row."""
        tombstone = cls(*(getattr(row, field.name) for field in fields(cls)))
        return tombstone if hmac.compare_digest(tombstone._seal(keyring), row.seal) else None

    def _seal(self, keyring: Keyring) -> bytes:
        return cipher.mac(keyring.chain, "tombstone", *astuple(self))
