import re

import httpx2
import pytest

from sayso.api.auth.tokens import TokenPurpose
from sayso.cli.data_folder import DataFolder

URL = "https://sayso.test"


def ticket(shell, *arguments):
    address, _, code = shell("link", "--url", URL, *arguments).out.partition("/#/sign-in/")
    assert address == URL
    return DataFolder(shell.world.settings).tokens().read(code.strip(), TokenPurpose.LINK)


def test_the_admin_gets_a_role_that_permits_everything_or_else_every_role(shell):
    roles = shell.world.configuration["roles"]
    assert set(ticket(shell).user.roles) == set(roles)
    roles["root"] = ["*"]
    admin = ticket(shell)
    assert (admin.user.id, admin.user.roles, admin.operator) == ("admin", ("root",), True)


def test_a_named_user_is_no_admin(shell):
    bo = ticket(shell, "bo", "--role", "manager")
    assert (bo.user.id, bo.user.roles, bo.operator) == ("bo", ("manager",), False)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [([], "No server is running"), (["--url", "here"], "http://HOST"), (["--role", "x"], "USER")],
)
def test_a_mistake_names_its_cause(shell, arguments, cause):
    ended = shell("link", *arguments)
    assert (bool(ended.code), ended.out) == (True, "")
    assert cause in ended.err


def test_a_bad_setting_is_named(shell, monkeypatch):
    monkeypatch.setenv("SAYSO_TRACE_URL", "javascript:{trace_id}")
    assert shell("link").err.startswith("error: SAYSO_TRACE_URL: write it as https://")


@pytest.mark.slow
def test_the_link_that_serve_prints_and_a_fresh_one_both_sign_in(shell, monkeypatch):
    monkeypatch.setenv("SAYSO_TRACE_URL", template := "https://traces.test/{trace_id}")
    _, url, greeting = shell.serve()
    for printed in (greeting, shell("link").out):
        (code,) = re.findall(rf"{url}/#/sign-in/(\S+)", printed)
        session = httpx2.post(f"{url}/v1/session", json={"code": code}, trust_env=False).json()
        assert (session["can_invite"], session["trace_url"]) == (True, template)
