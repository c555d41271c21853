import json
import os
import re
import signal
import socket
import subprocess

import anyio
import httpx2
import pytest

from tests.support.world import PAY

pytestmark = pytest.mark.slow


def test_it_names_what_is_wrong_and_its_commands_work_when_pasted(shell):
    world = shell.world
    world.contract("deposit", pin="0" * 32)
    world.tools["acount"] = {"effect": "read"}
    gone = {"command": ["./no-such-server"], "tools": {"look": {"effect": "read"}}}
    world.configuration["agents"] = {"gone": gone}
    server, _, greeting = shell.serve()
    pasted = subprocess.run(
        ["sh", "-ec", greeting.partition("in this folder:")[2]],
        env={"PATH": os.defpath},
        capture_output=True,
        text=True,
        check=True,
    )
    assert pasted.stdout.startswith("Hello.\n")
    assert '"outcome":"ANSWERED"' in pasted.stdout
    assert f"not {__file__}. Stop it" in shell("decide", "--config", __file__, "--token", "any").err
    server.terminate()
    log = server.communicate()[1]
    assert "Agent gone is down" in log
    assert "bank.acount is listed, but its server has no such tool. Did you mean account?" in log
    assert "bank.deposit has changed" in log
    assert "eyJ" not in re.sub(r"/#/sign-in/\S+", "", greeting) + log


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_settles_the_write_in_flight_and_a_client_outlasts_it(shell, stop):
    bank = shell.world.bank
    bank.arm("pay", "hold_before")
    server, url, _ = shell.serve()
    run = shell.start(*shell.plan(PAY), "--yes")
    anyio.run(bank.held, "pay")
    bearer = f"Bearer {shell('token', 'ann').out.strip()}"
    with httpx2.Client(base_url=url, headers={"Authorization": bearer}, trust_env=False) as http:
        port = http.base_url.port
        run_id = http.get("/v1/runs").json()["items"][0]["id"]
        with socket.create_connection(("127.0.0.1", port)) as long_poll:
            request = f"GET /v1/runs/{run_id}?wait=3600 HTTP/1.1\r\nAuthorization: {bearer}\r\n\r\n"
            long_poll.sendall(request.encode())
            http.get("/healthz")
            server.send_signal(stop)
            assert long_poll.recv(1) == b""
    bank.release()
    log = server.communicate()[1]
    assert server.returncode == 0
    assert "error" not in [json.loads(line)["level"] for line in log.splitlines()]
    with pytest.raises(ProcessLookupError):
        os.kill(bank.calls("pay")[0]["pid"], 0)

    shell.serve(port)
    assert "VERIFIED_SUCCESS" in run.communicate()[0]
    assert len(bank.calls("pay")) == 1
