"""The master key: where it comes from, and the keys derived from it."""

import base64
import contextlib
import os
import re
import tempfile
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from sayso.store.errors import StoreError
from sayso.store.keys.cipher import KEY_BYTES, new_key

_HEX = re.compile(r"[0-9a-fA-F]{64}")
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{43}=?")
_MAX_FILE_BYTES = 4096


class MasterKey:
    """One secret or, during a rotation, the old secret followed by the new one.

    A key that came from a file rereads that file, so a rotation needs no restart.
    """

    def __init__(self, *secrets: bytes, path: Path | None = None) -> None:
        self.path, self._secrets = path, secrets

    def secrets(self) -> tuple[bytes, ...]:
        if self.path:
            # A file that is briefly gone or half edited must not stop a running server.
            with contextlib.suppress(OSError, StoreError):
                self._secrets = _read(self.path)
        return self._secrets

    def derive(self, purpose: str) -> bytes:
        """Derives from the first secret, so the result is valid until that secret is dropped."""
        return derive(self.secrets()[0], purpose)


@lru_cache(maxsize=64)
def derive(secret: bytes, purpose: str) -> bytes:
    """Derives a key for one purpose. It reveals nothing about the secret or other derived keys."""
    return HKDF(SHA256(), KEY_BYTES, None, f"sayso/{purpose}".encode()).derive(secret)


def load_master_key(data_dir: Path, given: str | None) -> MasterKey:
    """Returns the given key, or else the one in the data folder, creating it on first start."""
    if given is not None:
        return MasterKey(*_parse(given, "SAYSO_MASTER_KEY"))
    path, database = data_dir / "master.key", data_dir / "sayso.db"
    try:
        in_use = database.exists()  # First, since a racing start makes its key before its database.
        if not path.exists():
            if in_use:
                raise StoreError(
                    f"The master key is missing: {database} cannot be opened without it. Put it "
                    f"back at {path}, or set SAYSO_MASTER_KEY. Nothing was changed."
                )
            save_secrets(path, [new_key()], replace=False)
        return MasterKey(*_read(path), path=path)
    except OSError as error:
        raise StoreError(f"Cannot use the master key at {path}: {error.strerror}.") from error


def save_secrets(path: Path, secrets: Sequence[bytes], *, replace: bool) -> None:
    """Writes the file atomically. Without `replace`, a file that exists already is kept."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    handle, name = tempfile.mkstemp(dir=path.parent, prefix=".master-")  # mode 0600
    draft = Path(name)
    try:
        with os.fdopen(handle, "wb") as file:
            file.writelines(base64.b64encode(secret) + b"\n" for secret in secrets)
            file.flush()
            os.fsync(handle)
        if replace:
            draft.replace(path)
        else:
            with contextlib.suppress(FileExistsError):
                path.hardlink_to(draft)
    finally:
        draft.unlink(missing_ok=True)
    if os.name == "posix":  # The file's name must be on disk before the key encrypts anything.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _read(path: Path) -> tuple[bytes, ...]:
    with path.open("rb") as file:
        return _parse(file.read(_MAX_FILE_BYTES).decode("utf-8-sig", "replace"), str(path))


def _parse(text: str, source: str) -> tuple[bytes, ...]:
    return tuple(_secret(word, source) for word in text.replace(",", " ").split() or [""])


def _secret(text: str, source: str) -> bytes:
    if _HEX.fullmatch(text):
        return bytes.fromhex(text)
    if _BASE64.fullmatch(text):
        return base64.urlsafe_b64decode(text.rstrip("=") + "=")
    raise StoreError(
        f"{source} does not hold a master key: expected {KEY_BYTES} bytes in base64 or hex, "
        f"as `openssl rand -base64 {KEY_BYTES}` prints."
    )
