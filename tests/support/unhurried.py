"""A fixture that lengthens Sayso's time limits. Import it in a folder's conftest.py."""

from functools import partial

import pytest

from sayso.agents import agents
from sayso.agents.connection import Connection
from tests.support.patience import LONG, lengthened

LIMITS = (
    "sayso.agents.http._CONNECT_SECONDS",
    "sayso.runtime.engine.supervisor.SHUTDOWN_GRACE_SECONDS",
    "sayso.runtime.cluster.lease.SECONDS",
    "sayso.store.db.pools._WAIT_SECONDS",
    "sayso.store.db.postgresql._CONNECT_SECONDS",
    "sayso.store.db.postgresql.STALLED_SECONDS",
    "sayso.store.db.sqlite.LOCK_WAIT_SECONDS",
)


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    call, timing = Connection.call, dict.fromkeys(("start", "connect", "reconnect", "check"), LONG)
    monkeypatch.setattr(
        Connection, "call", lambda self, tool, args, *_: call(self, tool, args, LONG)
    )
    monkeypatch.setattr(agents, "Timing", partial(agents.Timing, **timing))
    with lengthened(*LIMITS):
        yield
