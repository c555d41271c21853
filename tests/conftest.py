import gc
import logging
import os
from pathlib import Path

import anyio
import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from sayso.cli.server.logs import QUOTING_LOGGERS
from tests.support.shortcuts import share_automata, share_tls_contexts, skip_migrations

# By default, a quarter of the suite's time goes on collecting garbage among the imported modules.
gc.set_threshold(50_000, 10, 10)

for name in [name for name in os.environ if name.startswith(("OTEL_", "LANGFUSE_"))]:
    del os.environ[name]  # Or the tests' spans would go to the developer's own collector.

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[*HealthCheck]
)
settings.load_profile("seeded")
# Hypothesis also draws literals from whichever modules are loaded, which would let a test's
# examples depend on the tests that ran before it.
providers._get_local_constants = providers.Constants

ON_POSTGRESQL = bool(os.environ.get("TEST_POSTGRESQL"))


MARKERS = {
    "slow": "needs only time; left out of `make test`",
    "browser": "needs Chromium; `make test-browser`",
    "data": "needs the public data sets; `-m data --data PATH`",
    "system": "installs and runs real programs, such as PostgreSQL and Prometheus; `-m system`",
    "model": "needs llama.cpp and a model; `make test-model`",
    "sqlite": "is about SQLite; skipped with TEST_POSTGRESQL=1",
    "postgresql": "runs only with TEST_POSTGRESQL=1",
}


def pytest_addoption(parser):
    add = parser.getgroup("sayso").addoption
    add("--full", action="store_true", help="run tests at the sizes that the docs report")
    add("--seed", type=int, default=0, help="for the random kills and the retail samples")
    add("--trials", type=int, default=2, metavar="N", help="for each retail fault, without --full")
    add("--data", type=Path, metavar="PATH", help="the folder of the public data sets")
    add("--names-model", type=Path, metavar="PATH", help="a spaCy model for the data tests")
    add("--model", type=Path, metavar="FILE", help="a GGUF file for the model tests")
    add("--model-threads", default="1", metavar="N", help="how many threads llama.cpp uses")


def pytest_configure(config):
    for name, meaning in MARKERS.items():
        config.addinivalue_line("markers", f"{name}: {meaning}")


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Adds a worker to one for each core, because many tests wait for a timer or a process."""
    return (yield) + 1


def pytest_collection_finish():
    gc.freeze()


def pytest_sessionfinish():
    gc.freeze()  # pytest and the interpreter both collect several times on their way out.


def pytest_runtest_setup(item):
    if item.get_closest_marker(other := "sqlite" if ON_POSTGRESQL else "postgresql"):
        pytest.skip(f"only on {other}")


@pytest.fixture(autouse=True)
def _restore_loggers():
    """A command configures logging for the whole process, and later tests read the log."""
    loggers = [logging.getLogger(name) for name in ("", "sayso", *QUOTING_LOGGERS)]
    before = [(each, each.handlers[:], each.level, each.propagate) for each in loggers]
    yield
    logging.captureWarnings(False)
    for each, handlers, level, propagate in before:
        each.handlers, each.propagate = handlers, propagate
        each.setLevel(level)


@pytest.fixture(scope="session", autouse=True)
def _shared_set_up():
    with pytest.MonkeyPatch.context() as monkeypatch:
        share_tls_contexts(monkeypatch)
        share_automata(monkeypatch)
        yield


@pytest.fixture(scope="session")
def full(pytestconfig):
    return pytestconfig.getoption("full")


@pytest.fixture(scope="session")
def seed(pytestconfig):
    return pytestconfig.getoption("seed")


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def postgresql():
    from tests.support.postgresql import cluster

    with cluster() as started:
        yield started


@pytest.fixture
def database_url(request):
    """With TEST_POSTGRESQL=1, a database of the test's own. Else None, which means SQLite."""
    if not ON_POSTGRESQL:
        yield None
        return
    with request.getfixturevalue("postgresql").database() as url:
        yield url


@pytest.fixture
def world(tmp_path, monkeypatch, database_url):
    from tests.support.world import World  # Heavy, and most tests do not need it.

    skip_migrations(monkeypatch)
    world = World(tmp_path, monkeypatch, database_url)
    with world.bank.kept_open():
        yield world


@pytest.fixture(scope="session")
def shared_bank(tmp_path_factory):
    from tests.support.bank import Bank

    bank = Bank(tmp_path_factory.mktemp("bank") / "bank.db")
    with bank.http() as served:
        yield bank, served.url


@pytest.fixture
def bank_process(world, shared_bank):
    """The world's bank is a process of its own, shared between tests and emptied after each."""
    world.bank, url = shared_bank
    world.agent = {"url": url}
    yield
    anyio.run(world.bank.empty)
