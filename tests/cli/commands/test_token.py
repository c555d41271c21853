import pytest

from sayso.api.auth.tokens import TokenPurpose
from sayso.cli.data_folder import DataFolder
from sayso.contracts.roles import User


def holder(shell, ended):
    [token] = ended.out.splitlines()
    return DataFolder(shell.world.settings).tokens().read(token, TokenPurpose.BEARER).user


def test_the_token_stands_alone_and_an_unknown_role_is_a_warning(shell):
    claims = "--claim", "limit=500", "--claim", "zip=01234", "--claim", "sum=a=b"
    ended = shell("token", "bo", "--role", "viewer", "--role", "manger", *claims)
    assert holder(shell, ended) == User(
        id="bo", roles=("viewer", "manger"), claims={"limit": 500, "zip": "01234", "sum": "a=b"}
    )
    assert ended.err == "warning: The configuration has no role manger. Did you mean manager?\n"


def test_a_token_is_an_agents_only_on_request(shell):
    tokens = DataFolder(shell.world.settings).tokens()
    made = (shell("token", "bo", *flags).out.strip() for flags in ([], ["--mcp-only"]))
    assert [tokens.read(token, TokenPurpose.BEARER).mcp_only for token in made] == [False, True]


def test_the_default_role_is_shopper_else_the_first(shell):
    assert holder(shell, shell("token", "bo")).roles == ("a_customer",)
    shell.world.configuration["roles"]["shopper"] = ["bank:read"]
    assert holder(shell, shell("token", "bo")).roles == ("shopper",)


@pytest.mark.parametrize(
    "arguments", [("",), ("a\nb",), ("bo", "--expires", "0"), ("bo", "--claim", "limit")]
)
def test_bad_input_gives_no_token(shell, arguments):
    ended = shell("token", *arguments)
    assert ended.code != 0
    assert ended.out == ""
