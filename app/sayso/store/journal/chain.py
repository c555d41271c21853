"""How a run's entries are sealed and chained.

A payload opens only under its owner's key, in its run, at its position. Its link is an HMAC over
the ciphertext and the link before, so the chain can be checked without the owner's key. The head
is an HMAC over the last link and the run's identity: it shows a lost tail or a changed owner.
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
    """A place in one run's chain, which moves on as entries are added or followed."""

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
        """The end of the chain, from a row of `runs` joined to its wrapped key."""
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
        """The next row of `entries`."""
        payload = cipher.seal(self._secret(), plain, "entry", self.run_id, self.seq + 1)
        self._advance(payload)
        return {"run_id": self.run_id, "seq": self.seq, "payload": payload, "link": self.link}

    def follow(self, row: AnyRow) -> bytes:
        """What the next row of `entries` holds, if it is the one that was added."""
        self.check(row)
        plain = cipher.unseal(self._secret(), row.payload, "entry", self.run_id, self.seq)
        if plain is None:
            raise Tampered(self.run_id, self.seq)
        return plain

    def check(self, row: AnyRow) -> None:
        """Move past the next row of `entries` without opening it."""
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
