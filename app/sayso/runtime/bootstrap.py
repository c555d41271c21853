"""Putting a service together from the settings."""

import logging
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from filelock import FileLock, Timeout

from sayso.agents.agents import connect
from sayso.config.loader import ConfigurationError, load_configuration
from sayso.config.settings import Settings
from sayso.config.validation import review_model
from sayso.contracts.configuration import Configuration, Model
from sayso.runtime.engine.runner import CONCURRENCY
from sayso.runtime.erasure import keeping_retention
from sayso.runtime.ports import Watcher
from sayso.runtime.service import Service, run_service
from sayso.store.db.database import is_shared, sqlite_file
from sayso.store.keys.master_key import MasterKey, load_master_key
from sayso.store.store import open_store
from sayso.telemetry.telemetry import open_telemetry

log = logging.getLogger(__name__)


def master_key(settings: Settings) -> MasterKey:
    given = settings.master_key
    return load_master_key(settings.data_dir, given.get_secret_value() if given else None)


def configuration_of(settings: Settings) -> Configuration:
    """The configuration file, with what the settings put in place of its models."""
    path = settings.configuration_path
    configuration = load_configuration(path)
    own_names = configuration.names_model and path.parent / configuration.names_model.expanduser()
    return configuration.model_copy(
        update={
            "models": configuration.models | models_of(settings),
            "names_model": settings.names_model or own_names,
        }
    )


def models_of(settings: Settings) -> dict[str, Model]:
    """Whole models, so that a key in the file never follows a URL in the environment."""
    if not settings.model:
        if settings.model_url or settings.model_api_key:
            given = "SAYSO_MODEL_URL" if settings.model_url else "SAYSO_MODEL_API_KEY"
            raise ConfigurationError(f"{given} needs SAYSO_MODEL too, such as openai:my-model.")
        return {}
    model = Model(name=settings.model, url=settings.model_url, api_key=settings.model_api_key)
    variables = {"name": "SAYSO_MODEL", "url": "SAYSO_MODEL_URL", "api_key": "SAYSO_MODEL_API_KEY"}
    if problems := [
        f"{variables[str(problem.place[-1])]}: {problem.cause}. {problem.hint}"
        for problem in review_model((), model)
    ]:
        raise ConfigurationError("\n".join(problems))
    return {"planner": model, "reader": model}


@asynccontextmanager
async def open_service(
    settings: Settings, watch: Watcher | None = None, concurrency: int = CONCURRENCY
) -> AsyncIterator[Service]:
    path = settings.configuration_path
    configuration = configuration_of(settings)
    if is_shared(settings.database) and not settings.master_key:
        log.warning(
            "The master key is in %s. Every replica and worker needs the same one: "
            "set SAYSO_MASTER_KEY.",
            settings.data_dir,
        )
    with exclusive_database_lock(settings):
        async with (
            open_store(settings.database, master_key(settings)) as store,
            open_telemetry(configuration, os.environ, store.keyring.blind) as telemetry,
            connect(configuration.agents, path.resolve().parent) as agents,
            run_service(
                configuration, store, agents, watch, concurrency, telemetry=telemetry
            ) as service,
            keeping_retention(store, configuration.retention),
        ):
            yield service


class DatabaseInUse(Exception):
    """Another process drives this database's runs."""


@contextmanager
def exclusive_database_lock(settings: Settings) -> Iterator[None]:
    """On SQLite, locks live in one process, and a second would take its live runs for dead ones."""
    if is_shared(settings.database):
        yield
        return
    file = sqlite_file(settings.database)  # Two data folders may name one database.
    for folder in settings.data_dir, file.parent:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = FileLock(f"{file}.lock", thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        setting = "SAYSO_DATABASE_URL" if settings.database_url else "SAYSO_DATA_DIR"
        raise DatabaseInUse(
            f"Another Sayso process is using {file}. Stop it, or set {setting} elsewhere. "
            "Several processes can share only PostgreSQL."
        ) from None
    try:
        yield
    finally:
        lock.release()


async def refuse_beside_workers(settings: Settings) -> None:
    """A command that drives runs for a moment would take a fleet's too, under its own rules."""
    if not is_shared(settings.database):
        return
    from sayso.runtime.cluster import lease

    async with open_store(settings.database, master_key(settings)) as store:
        if store.cluster and await store.cluster.workers.alive(lease.SECONDS):
            raise DatabaseInUse(
                f"Workers are driving the runs of {store.database.name}. "
                "Ask one of its servers, with --url and --token."
            )
