import io

import pytest
from anyio.from_thread import start_blocking_portal

from tests.support.oauth_server import WHO, protected_server

pytestmark = pytest.mark.slow


@pytest.fixture
def notes(world, shell):
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(protected_server()) as server,
    ):
        server.configure(world)
        world.configuration["roles"]["a_customer"].append("notes:*")
        yield server


def test_a_run_says_how_to_connect_and_goes_on_afterwards(shell, notes, monkeypatch):
    waiting = shell(*shell.plan(WHO), "--yes", "--json")
    assert waiting.code == 3
    assert "sayso connect notes" in waiting.err
    assert "approve" not in waiting.err

    monkeypatch.setattr("sys.stdin", io.StringIO("wrong\n"))
    assert "notes does not accept this token" in shell("connect", "notes").err
    monkeypatch.setattr("sys.stdin", io.StringIO(notes.issuer.personal_token("ann@notes") + "\n"))
    assert shell("connect", "notes").out.endswith(": connected\n")
    assert shell("decide", waiting.json["id"], "--json").json["answer"] == "ann@notes"
    assert shell("connect", "notes", "--disconnect", "--json").json[0]["status"] == "disconnected"


def test_contracts_are_checked_with_the_operators_own_token(shell, notes, monkeypatch):
    refused = shell("contracts", "check")
    assert (refused.code, "SAYSO_ACCOUNT_NOTES" in refused.out) == (1, True)
    monkeypatch.setenv("SAYSO_ACCOUNT_NOTES", notes.issuer.personal_token("operator"))
    assert shell("contracts", "check").code == 0
