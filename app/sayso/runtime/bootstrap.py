"""Builds a running service from the settings."""

import hashlib
import logging
import os
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import aclosing, asynccontextmanager, contextmanager

from filelock import FileLock, Timeout

from sayso.agents.agents import Agents
from sayso.config.loader import ConfigurationError, load_configuration, read_bytes
from sayso.config.settings import Settings
from sayso.config.validation import validate_model
from sayso.contracts.configuration import Configuration, Model
from sayso.runtime.background import in_background
from sayso.runtime.dependencies import Dependencies
from sayso.runtime.engine.runner import CONCURRENCY
from sayso.runtime.ports import Watcher
from sayso.runtime.reload.source import ConfigurationSource, Loaded
from sayso.runtime.retention import enforce_retention
from sayso.runtime.service import Service, run_service
from sayso.store.db.database import is_shared, sqlite_file
from sayso.store.keys.master_key import MasterKey, load_master_key
from sayso.store.store import open_store
from sayso.telemetry.telemetry import open_telemetry

log = logging.getLogger(__name__)

Variables = Callable[[], Mapping[str, str]]
"""Gives the values for `${NAME}`. It may raise `ConfigurationError`."""


def master_key(settings: Settings) -> MasterKey:
    secret = settings.master_key
    return load_master_key(settings.data_dir, secret.get_secret_value() if secret else None)


def load(settings: Settings, variables: Mapping[str, str] = os.environ) -> Loaded:
    """Models in the settings override those in the file."""
    path = settings.configuration_path
    content = read_bytes(path)
    configuration = load_configuration(path, variables, content)
    from_file = configuration.names_model and path.parent / configuration.names_model.expanduser()
    overrides = {
        "models": configuration.models | models_of(settings),
        "names_model": settings.names_model or from_file,
    }
    return Loaded(configuration.model_copy(update=overrides), hashlib.sha256(content).hexdigest())


def models_of(settings: Settings) -> dict[str, Model]:
    """Return whole models, so that the file's API key is never sent to the environment's URL."""
    if not settings.model:
        if settings.model_url or settings.model_api_key:
            variable = "SAYSO_MODEL_URL" if settings.model_url else "SAYSO_MODEL_API_KEY"
            raise ConfigurationError(f"{variable} needs SAYSO_MODEL too, such as openai:my-model.")
        return {}
    model = Model(name=settings.model, url=settings.model_url, api_key=settings.model_api_key)
    variables = {"name": "SAYSO_MODEL", "url": "SAYSO_MODEL_URL", "api_key": "SAYSO_MODEL_API_KEY"}
    if problems := [
        f"{variables[str(problem.place[-1])]}: {problem.cause}. {problem.hint}"
        for problem in validate_model((), model)
    ]:
        raise ConfigurationError("\n".join(problems))
    return {"planner": model, "reader": model}


def configuration_of(settings: Settings) -> Configuration:
    return load(settings).configuration


@asynccontextmanager
async def open_service(
    settings: Settings,
    watch: Watcher | None = None,
    concurrency: int = CONCURRENCY,
    variables: Variables = os.environ.copy,
) -> AsyncIterator[Service]:
    async with (
        open_dependencies(settings, watch, variables) as deps,
        run_service(deps, concurrency) as service,
    ):
        yield service


@asynccontextmanager
async def open_dependencies(
    settings: Settings, watch: Watcher | None, variables: Variables = os.environ.copy
) -> AsyncIterator[Dependencies]:
    configuration = (loaded := load(settings)).configuration
    if is_shared(settings.database) and not settings.master_key:
        log.warning(
            "The master key is in %s. Every replica and worker needs the same one: "
            "set SAYSO_MASTER_KEY.",
            settings.data_dir,
        )
    with exclusive_database_lock(settings):
        key = master_key(settings)
        async with (
            open_store(settings.database, key) as store,
            open_telemetry(configuration, os.environ, store.keyring.blind) as telemetry,
        ):
            source = ConfigurationSource(settings, key, store, lambda: load(settings, variables()))
            unconnected = Agents({}, source.base_dir)
            deps = Dependencies(configuration, store, unconnected, watch, telemetry, source)
            async with aclosing(deps.generations) as generations:
                generations.replace(await source.build(loaded, generations))
                async with in_background(enforce_retention(deps)):
                    yield deps


class DatabaseInUse(Exception):
    """Another process drives this database's runs."""


@contextmanager
def exclusive_database_lock(settings: Settings) -> Iterator[None]:
    """Keep other processes off a SQLite file. They would treat this one's runs as crashed."""
    if is_shared(settings.database):
        yield
        return
    file = sqlite_file(settings.database)  # Two data folders may name one database.
    for folder in settings.data_dir, file.parent:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        lock = FileLock(f"{file}.lock", thread_local=False).acquire(blocking=False)
    except Timeout:
        setting = "SAYSO_DATABASE_URL" if settings.database_url else "SAYSO_DATA_DIR"
        raise DatabaseInUse(
            f"Another Sayso process is using {file}. Stop it, or set {setting} elsewhere. "
            "Several processes can share only PostgreSQL."
        ) from None
    with lock:
        yield


async def refuse_beside_workers(settings: Settings) -> None:
    """Keep a one-off command from driving a cluster's runs under its own configuration."""
    if not is_shared(settings.database):
        return
    from sayso.runtime.cluster import lease

    async with open_store(settings.database, master_key(settings)) as store:
        if store.cluster and await store.cluster.workers.alive(lease.SECONDS):
            raise DatabaseInUse(
                f"Workers are driving the runs of {store.database.name}. "
                "Ask one of its servers, with --url and --token."
            )
