"""`sayso serve --no-worker` and `sayso worker`, as an operator starts them."""

import json
import signal

import httpx2
import pytest

from sayso.cli import connection


@pytest.mark.sqlite
@pytest.mark.parametrize("command", ["worker", "serve --no-worker", "serve --concurrency 2"])
def test_cluster_options_need_postgresql(shell, command):
    result = shell(*command.split())
    assert (result.code, "needs PostgreSQL" in result.err) == (1, True)


@pytest.mark.slow
@pytest.mark.postgresql
def test_two_servers_and_a_worker_start_together_and_stop_cleanly(shell, monkeypatch):
    servers = [shell.start("serve", "--no-worker", "--port", "0") for _ in range(2)]
    worker = shell.start("worker", "--port", "0")
    messages = (json.loads(line)["message"] for line in worker.stderr)
    url = next(message for message in messages if "Health checks" in message).split()[-1]
    assert [httpx2.get(url + path).status_code for path in ("/readyz", "/v1/runs")] == [200, 404]
    assert all(server.stdout.readline().startswith("Sayso is serving") for server in servers)

    deposit = shell.plan("bank.deposit(cents=1)")
    assert shell(*deposit, "--json").json["outcome"] == "VERIFIED_SUCCESS"
    for server in servers:
        server.send_signal(signal.SIGTERM)
    assert [server.wait() for server in servers] == [0, 0]

    monkeypatch.setattr(connection, "FOLDER_WAIT_SECONDS", 0)
    assert "Workers are driving" in shell(*deposit).err
    worker.send_signal(signal.SIGTERM)
    assert worker.wait() == 0
    assert shell(*deposit, "--json").json["outcome"] == "VERIFIED_SUCCESS"
