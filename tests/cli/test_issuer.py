"""The commands, with an identity provider set."""

import os

import pytest
from anyio.from_thread import start_blocking_portal

from tests.support.issuer import AUDIENCE, issuing

ISSUER = {"SAYSO_OIDC_ISSUER": "https://id.test", "SAYSO_OIDC_AUDIENCE": "sayso"}


@pytest.mark.parametrize(
    ("command", "advice"),
    [(("token", "ann"), "SAYSO_TOKEN"), (("run", "hi"), "SAYSO_TOKEN"), (("link",), "web app")],
)
def test_no_token_or_link_is_signed_under_an_issuer(shell, command, advice):
    os.environ.update(ISSUER)
    result = shell(*command)
    assert (result.code, result.out) == (1, "")
    assert "https://id.test" in result.err
    assert advice in result.err


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("OIDC_ISSUER", "http://id.test", "SAYSO_OIDC_ISSUER: write it as https"),
        ("OIDC_ISSUER", "https://id.test/.well-known/openid-configuration", "the issuer itself"),
        ("OIDC_ISSUER", "", "SAYSO_OIDC_AUDIENCE: it needs SAYSO_OIDC_ISSUER"),
        ("OIDC_AUDIENCE", "", "SAYSO_OIDC_AUDIENCE: set it"),
        ("OIDC_PARAMETERS", "state=1", "sets state itself"),
        ("OIDC_PARAMETERS", "audience", "NAME=VALUE"),
        ("CORS_ORIGINS", "*", "SAYSO_CORS_ORIGINS"),
        ("PUBLIC_URL", "https://sayso.test/app", "no path"),
    ],
)
def test_a_bad_setting_names_its_cause(shell, name, value, cause):
    os.environ.update(ISSUER | {f"SAYSO_{name}": value})
    result = shell("token", "ann")
    assert result.code == 1
    assert cause in result.err


@pytest.mark.slow
def test_serve_prints_no_link_and_other_terminals_learn_of_its_issuer(shell):
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(issuing(shell.world)) as issuer,
    ):
        os.environ.update(SAYSO_OIDC_ISSUER=issuer.url, SAYSO_OIDC_AUDIENCE=AUDIENCE)
        os.environ["SAYSO_OIDC_CLIENT_ID"] = "web"
        _, url, greeting = shell.serve()
        assert f"{url}/v1/oidc/callback" in greeting
        assert "/#/sign-in/" not in greeting
        for name in ("ISSUER", "AUDIENCE", "CLIENT_ID"):
            del os.environ[f"SAYSO_OIDC_{name}"]
        assert issuer.url in shell("token", "ann").err
        os.environ["SAYSO_TOKEN"] = issuer.token()
        assert shell(*shell.plan("answer(user.id)"), "--json").json["answer"] == "ann"
