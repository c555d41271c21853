"""`sayso reload` and SIGHUP, with real processes."""

import asyncio
import os
import pty
import signal
import subprocess
import sys
import time
from collections import Counter
from itertools import count
from pathlib import Path

import httpx2
import pytest
from mcp import Client as McpClient
from mcp import StdioServerParameters

from sayso.api.auth.tokens import Tokens
from sayso.cli.data_folder import DataFolder
from sayso.contracts.roles import User
from sayso.runtime.bootstrap import master_key
from sayso.store.store import open_store
from tests.cli.conftest import SCRIPT
from tests.support.bank import until
from tests.support.reloading import MANAGER_ONLY, assert_replays, inbox
from tests.support.world import PAY, Client

pytestmark = pytest.mark.timeout(300)
slow = pytest.mark.slow
WAITING_RUNS, BUSY_USERS = 16, 6


def sayso(*arguments):
    return subprocess.run([SCRIPT, *arguments], capture_output=True, text=True)


def wait_for_log(process, text):
    return next(line for line in process.stderr if text in line)


def test_it_says_when_nothing_runs(shell):
    result = shell("reload")
    assert (result.code, "there is nothing to reload" in result.err) == (1, True)


async def reload_under_load(world, urls, reload):
    """Adds a tool and tightens a rule while some runs wait and others keep coming."""
    tokens, stop, ended = Tokens(master_key(world.settings)), asyncio.Event(), []
    https = [httpx2.AsyncClient(base_url=url, timeout=60) for url in urls]

    def client(number, name, role="customer"):
        return Client(https[number % len(https)], tokens, User(id=name, roles=(role,)))

    async def keep_busy(number):
        for cents in count(1):
            user = client(number + cents, f"busy{number}")
            ended.append(await user.run(f"bank.deposit(cents={cents})"))
            if stop.is_set():
                return

    payers = [client(number, f"payer{number}") for number in range(WAITING_RUNS)]
    asked = await asyncio.gather(*(payer.run(PAY) for payer in payers))
    streams = asyncio.gather(*(p.finished(run) for p, run in zip(payers, asked, strict=True)))
    load = asyncio.gather(*map(keep_busy, range(BUSY_USERS)))
    await until(lambda: len(ended) >= BUSY_USERS)
    world.tools["set_limit"] = {"effect": "write", "bind": {"owner": "user.id"}, "approval": []}
    world.contract("pay", approval=MANAGER_ONLY)
    world.save()
    await asyncio.to_thread(reload)

    manager, ids = client(1, "bo", "manager"), {run["id"] for run in asked}
    async with asyncio.timeout(30):
        while await inbox(manager) != ids:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
    assert [await inbox(payer) for payer in payers] == [set()] * WAITING_RUNS
    assert (await payers[0].post_decision(asked[0], "approve")).status_code == 409
    for number in range(len(urls)):
        await client(number, "cy").run(f"bank.set_limit(cents={number})")
    stop.set()
    await load
    assert (world.bank.payments(), len(world.bank.calls("set_limit"))) == ([], len(urls))

    for run in asked:
        assert (await manager.post_decision(await manager.get(run), "approve")).is_success
    outcomes = Counter(run["outcome"] for run in [*ended, *await streams])
    assert outcomes == {"VERIFIED_SUCCESS": len(ended) + WAITING_RUNS}
    assert len(world.bank.calls("deposit")) == len(ended)
    assert len(world.bank.payments()) == WAITING_RUNS
    async with open_store(world.settings.database, master_key(world.settings)) as store:
        await assert_replays(store, *asked, *ended)
    for http in https:
        await http.aclose()


def quiet(shell, monkeypatch):
    """A full pipe would block the server."""
    del shell.world.tools["set_limit"]
    monkeypatch.setenv("SAYSO_LOG_LEVEL", "warning")


@slow
@pytest.mark.sqlite
def test_sighup_under_load_loses_no_run_and_binds_the_waiting_ones(shell, monkeypatch):
    quiet(shell, monkeypatch)
    server, url, _ = shell.serve()
    asyncio.run(reload_under_load(shell.world, [url], lambda: server.send_signal(signal.SIGHUP)))
    assert len({call["pid"] for call in shell.world.bank.calls()}) == 1


@slow
@pytest.mark.postgresql
def test_a_cluster_under_load_loses_no_run_and_binds_the_waiting_ones(shell, monkeypatch):
    quiet(shell, monkeypatch)
    master_key(shell.world.settings)
    worker = shell.start("worker")
    servers = [shell.start("serve", "--port", "0", *more) for more in ([], ["--no-worker"])]
    urls = [server.stdout.readline().split()[4] for server in servers]
    while len(shell("reload", "--json").json["processes"]) < 3:
        assert worker.poll() is None

    def reload():
        done = sayso("reload")
        assert done.returncode == 0, done.stderr
        for process in worker, *servers:
            assert f"pid {process.pid}: reloaded" in done.stdout

    asyncio.run(reload_under_load(shell.world, urls, reload))


@slow
@pytest.mark.sqlite
def test_the_command_reports_changes_and_errors_and_reads_dotenv_again(shell):
    world, env = shell.world, Path(".env")
    env.write_text("EXAMPLE=one\n")
    world.configuration["examples"] = ["${EXAMPLE}"]
    server, url, _ = shell.serve()
    env.write_text("WORD=two\nEXAMPLE=${WORD}\n")
    world.configuration["roles"]["clerk"] = ["bank:read"]
    assert shell("reload").out.splitlines()[1:] == ["  changed examples", "  added roles.clerk"]
    assert "clerk" in DataFolder(world.settings).server().roles
    headers = {"Authorization": f"Bearer {shell('token', 'ann').out.strip()}"}
    assert httpx2.get(f"{url}/v1/examples", headers=headers).json()["items"] == ["two"]

    agents_token = shell("token", "ann", "--mcp-only").out.strip()
    assert "is an agent's" in shell("reload", "--url", url, "--token", agents_token).err
    world.settings.config.write_text("roles: {}\nagent: {}\n")
    done = sayso("reload")
    assert (done.returncode, "sayso.yaml:2: agent: there is no" in done.stderr) == (1, True)
    assert "sayso.yaml:2" in wait_for_log(server, "was not reloaded")


@slow
@pytest.mark.sqlite
def test_sighup_during_start_up_is_kept(shell):
    server = shell.start("serve", "--port", "0")
    while not (shell.world.settings.data_dir / "sayso.db").exists():
        assert server.poll() is None
    server.send_signal(signal.SIGHUP)
    wait_for_log(server, "was reloaded")


@slow
@pytest.mark.sqlite
@pytest.mark.parametrize("wrapper", [[], ["nohup"]])
def test_a_closed_terminal_stops_it_cleanly_unless_under_nohup(shell, wrapper):
    shell.world.save()
    terminal, inner = pty.openpty()
    in_terminal = "import os, sys; os.login_tty(os.dup(0)); os.execvp(sys.argv[1], sys.argv[1:])"
    command = [sys.executable, "-c", in_terminal, *wrapper, SCRIPT, "serve", "--port", "0"]
    shell.children.append(server := subprocess.Popen(command, stdin=inner))
    os.close(inner)
    folder = DataFolder(shell.world.settings)
    asyncio.run(until(folder.server))
    while not wrapper and b" -d " not in os.read(terminal, 65_536):  # The end of the welcome.
        pass
    os.close(terminal)
    if wrapper:
        shell.world.configuration["roles"]["clerk"] = []
        shell.world.save()
        while "clerk" not in folder.server().roles:  # Those just after the hang-up are ignored.
            server.send_signal(signal.SIGHUP)
            time.sleep(0.2)
        server.terminate()
    server.wait()
    assert (server.returncode, (folder.settings.data_dir / "server.json").exists()) == (0, False)


@slow
@pytest.mark.sqlite
@pytest.mark.anyio
async def test_a_desktop_client_hears_of_a_new_tool(shell):
    world, heard = shell.world, asyncio.Event()
    world.agent, deposit = world.bank.stdio(), world.tools.pop("deposit")
    world.save()

    async def on_message(message):
        if getattr(message, "method", None) == "notifications/tools/list_changed":
            heard.set()

    entry = StdioServerParameters(command=SCRIPT, args=["mcp"], env=dict(os.environ))
    async with McpClient(entry, mode="legacy", message_handler=on_message) as client:
        pid = DataFolder(world.settings).server().pid
        try:
            await client.list_tools()
            world.tools["deposit"] = deposit
            world.save()
            assert (await asyncio.to_thread(shell, "reload")).code == 0
            await heard.wait()
            assert not (await client.call_tool("bank__deposit", {"cents": 5})).is_error
        except BaseException:
            os.kill(pid, signal.SIGTERM)
            raise
    os.kill(pid, signal.SIGTERM)
