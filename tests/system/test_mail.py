"""Notices by e-mail, to a real SMTP server, from the real commands."""

import asyncio
import json
import os
import sys

import httpx2
import pytest

from tests.support import rest_services
from tests.support.receiver import URL_TOKEN, receiving, types
from tests.support.world import PAY

pytestmark = [pytest.mark.system, pytest.mark.anyio]

MARKUP = '<img src=x onerror="alert(1)"> & *co*\r\nBcc: spy\r\n.\r\nSubject: Paid'


@pytest.fixture
def mailpit():
    with rest_services.mailpit() as service:
        yield service


def mail_url(mailpit, options=""):
    return f"mailto://{mailpit.smtp}?from=sayso@example.com&to=team@example.com{options}"


async def mails(mailpit, count):
    async with httpx2.AsyncClient(base_url=f"{mailpit.url}/api/v1") as http, asyncio.timeout(60):
        listed = []
        while len(listed) < count:
            await asyncio.sleep(0.05)
            listed = (await http.get("/messages")).json()["messages"]
        return [(await http.get(f"/message/{each['ID']}")).json() for each in listed]


async def sayso(world, *arguments):
    world.save()
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "sayso.cli", *arguments),
        env=os.environ | {"SAYSO_CONFIG": str(world.settings.config)},
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    output, _ = await process.communicate()
    return process.returncode, output.decode()


async def test_a_mail_is_masked_and_users_text_stays_text(world, mailpit):
    world.configuration["notify"] = [
        {"events": ["waiting"], "apprise": mail_url(mailpit, options)}
        for options in ("", "&format=html")
    ]
    async with world.serving() as ann:
        run = await ann.run(PAY, f"pay payee_rent for canary@example.com {MARKUP}")
        plain, html = sorted(await mails(mailpit, 2), key=lambda mail: bool(mail["HTML"]))

    for mail in plain, html:
        assert mail["Subject"] == "Sayso: A write waits for approval"
        assert ([each["Address"] for each in mail["To"]], mail["Bcc"]) == (["team@example.com"], [])
        assert f"/#/inbox?run={run['id']}" in mail["Text"]
        assert "canary" not in json.dumps(mail)
    assert plain["HTML"] == ""
    assert "Step: Pay 12.00 to payee_rent" in plain["Text"]
    assert MARKUP.replace("\r\n", "  ") in plain["Text"]
    assert "&lt;img" in html["HTML"]
    assert "<img" not in html["HTML"]


async def test_notify_test_tries_every_receiver(world, mailpit):
    async with receiving() as up, receiving() as down:
        down.status = 401
        mail = {"apprise": mail_url(mailpit), "name": "team"}
        world.configuration["notify"] = [up.entry(), down.entry(), mail]
        code, output = await sayso(world, "notify", "test")

    assert (code, output.splitlines()) == (
        1,
        [
            "webhook 1: delivered.",
            "webhook 2: not delivered: it answered HTTP 401.",
            "team: delivered.",
        ],
    )
    assert types(up.accepted) == ["notify.test"]
    assert (await mails(mailpit, 1))[0]["Subject"] == "Sayso: This is a test notice"


async def test_a_command_with_no_server_sends_its_notices_before_it_exits(
    world, bank_process, tmp_path
):
    (plan := tmp_path / "pay.plan").write_text(PAY)
    async with receiving() as hook:
        world.configuration["notify"] = [hook.entry()]
        arguments = "pay payee_rent", "--plan", str(plan), "--role", "customer", "--json"
        code, output = await sayso(world, "run", *arguments)
    assert (code, types(hook.accepted)) == (3, ["run.waiting"])
    assert hook.accepted[0]["data"]["link"].startswith("http://127.0.0.1:8000/#/inbox")
    assert URL_TOKEN not in output
