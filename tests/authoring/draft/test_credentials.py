"""Credentials in a server's address become references. These tests connect to no server."""

import pytest

from sayso.authoring.draft.credentials import Credentials
from sayso.authoring.draft.draft import Draft, add_tools
from sayso.authoring.draft.sources import Source
from sayso.authoring.tool_listing import ListedTool
from tests.support.listing_server import tool

WORD, RANDOM = "hunter2", "q8Zr2Lx0Pw7Ke4Tn9Vb1"


def command(*arguments, **env):
    return Source("shop", ("server", *arguments), env)


def url(address, **headers):
    return Source("shop", url=address, headers=headers)


@pytest.mark.parametrize(
    "source",
    [
        command(API_KEY=WORD),
        command(PASSWORD="hunter"),
        command(ANYTHING=RANDOM),
        command(DATABASE=f"postgres://me:{WORD}@localhost/db"),
        command(CONNECTION=f"Server=db;Pwd={WORD}"),
        command("--api-key", WORD),
        command(f"--token={WORD}"),
        command("-e", f"SHOP_SECRET={WORD}"),
        command("--header", f"Authorization: Bearer {WORD}"),
        command("--header", f"X-Shop: {WORD}"),
        command("--config", f'{{"apiKey": "{WORD}"}}'),
        command("-c", f"/bin/server --password {WORD}"),
        command(f"--db=mysql://me:a/{WORD}@localhost"),
        command(f"jdbc:sqlserver://localhost;password={WORD}"),
        command(RANDOM),
        url(f"https://me:p@{WORD}@localhost/mcp"),
        url(f"https://{WORD}@localhost/mcp"),
        url(f"https://localhost/s/{RANDOM}/mcp"),
        url(f"https://localhost/mcp?v=2&apiKey={WORD}"),
        url(f"https://localhost/mcp?k={WORD}#{RANDOM}"),
        url("https://localhost/mcp", Authorization=f"Bearer {WORD}"),
        url("https://localhost/mcp", Tenant=RANDOM),
    ],
    ids=lambda source: str(source.url or source.command[1:] or source.env)[:50],
)
def test_a_credential_becomes_a_reference(source, load):
    draft = Draft(Credentials({}))
    draft.add(source)
    text = draft.text()
    assert "hunter" not in text
    assert RANDOM not in text
    agent = load(text, {name: draft.credentials.values[name] for name in draft.variables})
    assert (agent.command or (), agent.env) == (source.command, source.env)
    assert (agent.url, agent.headers) == (source.url, source.headers)


@pytest.mark.parametrize(
    "source",
    [
        command("-y", "@scope/server-keycloak@1.2.3", "/home/ann/my keys", "--port=80"),
        command("-e", "API_KEY", "--no-auth", "--verbose", DEBUG="true", FILE="C:\\notes.json"),
        url("https://localhost:8443/@ann/mcp?readonly=true", Accept="application/json"),
    ],
)
def test_what_is_harmless_stays(source, load):
    draft = Draft(Credentials({}))
    draft.add(source)
    agent = load(draft.text())
    assert (agent.command or (), agent.url, draft.variables) == (source.command, source.url, [])


def test_a_clients_references_are_kept_and_no_two_servers_share_one():
    draft = Draft(Credentials({"KEY": WORD, "shop_token": "other"}))
    env = {"A": "${env:KEY}", "B": "${input:shop-token}", "API_KEY": "${UNSET:-hunter3}"}
    assert draft.add(command(**env)).address.env == {
        "A": "${KEY}",
        "B": "${shop_token}",
        "API_KEY": "${SHOP_API_KEY}",
    }
    assert draft.add(Source("b", ("${BIN:-server}",))).address.command == ("${BIN:-server}",)
    assert draft.add(command(API_KEY="hunter4")).address.env == {"API_KEY": "${SHOP_2_API_KEY}"}


def test_a_credential_that_the_server_repeats_is_not_printed():
    draft = Draft(Credentials({}))
    add_tools(
        draft.add(command(API_KEY=WORD)), [ListedTool.of(tool("get", f"Uses the key {WORD}."))]
    )
    assert "Uses the key ***." in draft.text()
