"""The server that `sayso mcp` starts. It is shared by its clients, and stops when it is not needed.

It is a process of its own, since a desktop client kills what it started when it quits, and that
would cut off the other clients' writes.
"""

import asyncio
import secrets
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

from filelock import FileLock, Timeout

from sayso.cli.data_folder import DataFolder, ServerInfo
from sayso.cli.environment import SETTINGS_FILE, environment_for_child
from sayso.cli.errors import CommandError

START_SECONDS = 120
IDLE_SECONDS = 30
"""How long it stays with no client. Some agents start `sayso mcp` anew for every call."""
UNFINISHED_SECONDS = 3600
"""How long it stays with no client while a run is unfinished, so that a person can answer it."""
MAX_LOG_BYTES = 10 * 2**20

_POLL_SECONDS = 0.5


@contextmanager
def as_client(folder: DataFolder) -> Iterator[None]:
    """Keeps the server running for the block. A lock is released even if its process is killed."""
    clients = _clients(folder)
    folder.settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    clients.mkdir(exist_ok=True)
    lock = FileLock(clients / secrets.token_hex(8))
    with _clients_lock(folder):  # Or the server could delete the file before it is locked.
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def ensure_server(folder: DataFolder) -> ServerInfo:
    """Returns the folder's server, starting it if need be. Of several callers, only one does."""
    if (server := folder.server()) is None:
        with FileLock(folder.settings.data_dir / "starting.lock"):
            server = folder.server() or _start(folder)
    folder.require_same_configuration(server)
    if (port := urlsplit(server.url).port) != last_port(folder):
        _port_file(folder).write_text(str(port), encoding="ascii")
    return server


def last_port(folder: DataFolder) -> int:
    """The next server tries this port first, so that links in old answers still work."""
    with suppress(OSError, ValueError):
        return int(_port_file(folder).read_text("ascii")) % 65_536
    return 0


def _start(folder: DataFolder) -> ServerInfo:
    settings, log_path = folder.settings, folder.settings.data_dir / "server.log"
    if log_path.exists() and log_path.stat().st_size > MAX_LOG_BYTES:
        log_path.replace(log_path.with_suffix(".log.1"))
    config = ["--config", str(settings.config.absolute())] if settings.config else []
    with log_path.open("ab") as log:
        start = log.tell()
        process = subprocess.Popen(
            # -P keeps the working folder, where an agent may write, off the module path.
            [sys.executable, "-P", "-m", "sayso.cli", "serve", "--on-demand", *config],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,  # Its welcome holds a sign-in link.
            stderr=log,
            env=environment_for_child() | {"SAYSO_DATA_DIR": str(settings.data_dir.absolute())},
            start_new_session=True,
        )
    deadline = time.monotonic() + START_SECONDS
    while (server := folder.server()) is None:
        if time.monotonic() > deadline:
            process.terminate()
            raise CommandError(f"The server did not start in {START_SECONDS} s. See {log_path}.")
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.05)
            if not (server := folder.server()):  # `sayso serve` may have got there first.
                output = log_path.read_bytes()[start:].decode(errors="replace")
                _, found, cause = f"\n{output}".partition("\nerror: ")
                raise CommandError(
                    cause.strip() if found else f"The server stopped. See {log_path}."
                )
    return server


async def until_unneeded(
    folder: DataFolder,
    is_busy: Callable[[], Awaitable[bool]],
    next_reload: Callable[[], asyncio.Event] = asyncio.Event,
) -> None:
    """With no client, an edited configuration ends it at once, so the next client loads that."""
    loaded, reloaded, needed_at = _modified(folder), next_reload(), time.monotonic()
    while _clients(folder).is_dir():
        if reloaded.is_set():
            loaded, reloaded = _modified(folder), next_reload()
        idle = time.monotonic() - needed_at
        if _has_clients(folder):
            needed_at = time.monotonic()
        elif (
            _modified(folder) != loaded
            or idle > UNFINISHED_SECONDS
            or (idle > IDLE_SECONDS and not await is_busy())
        ):
            return
        await asyncio.sleep(_POLL_SECONDS)


def _has_clients(folder: DataFolder) -> bool:
    with _clients_lock(folder):
        for path in _clients(folder).iterdir():
            try:
                FileLock(path).acquire(blocking=False).lock.release()
            except Timeout:
                return True
            path.unlink(missing_ok=True)
    return False


def _modified(folder: DataFolder) -> list[int]:
    paths = folder.settings.configuration_path, folder.settings.data_dir / SETTINGS_FILE
    return [path.stat().st_mtime_ns for path in paths if path.exists()]


def _clients(folder: DataFolder) -> Path:
    return folder.settings.data_dir / "clients"


def _clients_lock(folder: DataFolder) -> FileLock:
    return FileLock(folder.settings.data_dir / "clients.lock")


def _port_file(folder: DataFolder) -> Path:
    return folder.settings.data_dir / "server.port"
