"""Encrypts a run's entries, and links them in a hash chain.

A payload decrypts only with its owner's key, run id and sequence number. Its link is an HMAC of the
ciphertext and the previous link, so the chain can be verified without the owner's key. The head is
an HMAC of the last link and the run's identity, which reveals a lost tail or a changed owner.
"""

import hmac
from dataclasses import dataclass
from typing import Any, Self

from sayso.store.db.prepared import AnyRow
from sayso.store.errors import Tampered
from sayso.store.keys import cipher
from sayso.store.keys.keyring import Keyring, UserKey


@dataclass(slots=True, repr=False)
class Chain:
    """A position in one run's chain. It advances as entries are added or read."""

    keyring: Keyring
    run_id: str
    user_id: str
    conversation_id: str
    created_at: float
    key: UserKey
    seq: int = 0
    link: bytes = b""
    _unwrapped: bytes | None = None

    @classmethod
    def at_head(cls, keyring: Keyring, run: AnyRow) -> Self:
        """Verifies a row of `runs`, joined to its wrapped key, and returns the end of its chain."""
        key = UserKey(run.key_id, run.wrapped or b"")
        identity = run.id, run.user_id, run.conversation_id, run.created_at
        chain = cls(keyring, *identity, key, run.last_seq, run.last_link)
        if not hmac.compare_digest(chain.head(), run.head):
            raise Tampered(run.id, run.last_seq)
        return chain

    def head(self) -> bytes:
        identity = self.run_id, self.user_id, self.conversation_id, self.key.id
        return cipher.mac(self.keyring.chain, "head", *identity, self.seq, self.link)

    def add(self, plain: bytes) -> dict[str, Any]:
        """Encrypts an entry, and returns its row for `entries`."""
        payload = cipher.seal(self._secret(), plain, "entry", self.run_id, self.seq + 1)
        self._advance(payload)
        return {"run_id": self.run_id, "seq": self.seq, "payload": payload, "link": self.link}

    def read(self, row: AnyRow) -> bytes:
        """Verifies and decrypts the next row of `entries`."""
        self.verify(row)
        plain = cipher.unseal(self._secret(), row.payload, "entry", self.run_id, self.seq)
        if plain is None:
            raise Tampered(self.run_id, self.seq)
        return plain

    def verify(self, row: AnyRow) -> None:
        """Verifies the next row of `entries` without decrypting it."""
        self._advance(row.payload)
        if row.seq != self.seq or not hmac.compare_digest(row.link, self.link):
            raise Tampered(self.run_id, self.seq)

    def _advance(self, payload: bytes) -> None:
        self.seq += 1
        place = self.run_id, self.seq, self.link
        self.link = cipher.mac(self.keyring.chain, "link", *place, payload)

    def _secret(self) -> bytes:
        self._unwrapped = self._unwrapped or self.keyring.unwrap(self.user_id, self.key)
        if self._unwrapped is None:
            raise Tampered(self.run_id, 1)
        return self._unwrapped
