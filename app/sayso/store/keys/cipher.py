"""Encryption and MACs. Each result is bound to a context, such as a run id and a position."""

import hmac
import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

KEY_BYTES = 32
_NONCE_BYTES = 12

Part = bytes | str | int


def new_key() -> bytes:
    return os.urandom(KEY_BYTES)


def seal(key: bytes, plain: bytes, *context: Part) -> bytes:
    """Encrypts with AES-256-GCM. Decrypting needs the same context."""
    nonce = os.urandom(_NONCE_BYTES)
    return nonce + AESGCM(key).encrypt(nonce, plain, _frame(context))


def unseal(key: bytes, sealed: bytes, *context: Part) -> bytes | None:
    """Decrypts. Returns None if the key, the context or any byte differs."""
    try:
        return AESGCM(key).decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], _frame(context))
    except (InvalidTag, ValueError):  # ValueError: too short to hold a nonce
        return None


def mac(key: bytes, *parts: Part) -> bytes:
    return hmac.digest(key, _frame(parts), "sha256")


def _frame(parts: tuple[Part, ...]) -> bytes:
    """Prefixes each part with its length, so that ("ab", "c") differs from ("a", "bc")."""
    framed = b""
    for part in parts:
        raw = part if isinstance(part, bytes) else str(part).encode("utf-8", "surrogatepass")
        framed += len(raw).to_bytes(4) + raw
    return framed
