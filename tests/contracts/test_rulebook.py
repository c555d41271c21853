import pytest

from sayso.contracts.configuration import Configuration
from sayso.contracts.messages import ToolDefinition
from sayso.contracts.rulebook import Rulebook

OFFERED = {
    "wiki": {
        name: ToolDefinition(name=name, input_schema={"type": "object"})
        for name in ("get-page", "edit", "wipe")
    }
}


def rulebook(edit=(), definitions=OFFERED, **keys):
    tools = {"get-page": {"effect": "read"}, "edit": {"effect": "write", **dict(edit)}}
    agents = {"wiki": {"tools": tools}, "mail": {"tools": {"send-now": {"effect": "write"}}}}
    return Rulebook.of(Configuration(agents=agents, **keys), definitions)


def test_a_tool_that_is_not_listed_does_not_exist():
    assert list(rulebook().tools) == ["wiki.get_page", "wiki.edit", "mail.send_now"]
    assert rulebook().signature_of("wiki.wipe") is None
    assert rulebook().definitions()["wiki"].keys() == {"get-page", "edit"}


def test_the_contract_says_what_is_a_write_and_undo_is_one():
    names = ("wiki.get_page", "wiki.edit", "undo")
    assert [rulebook().is_write(name) for name in names] == [False, True, True]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("get-page", "wiki.get_page"),
        ("wiki.get_page", "wiki.get_page"),
        ("mail.send-now", "mail.send_now"),
    ],
)
def test_a_contract_may_omit_the_agent_for_its_own_agents_tools(written, meant):
    book = rulebook()
    assert book.qualified_name(book.tools["wiki.edit"], written) == meant


@pytest.mark.parametrize(
    "change",
    [
        {"edit": {"approval": []}},
        {"definitions": {}},
        {"roles": {"guest": ["*"]}},
        {"limits": {"tool_calls": 1}},
    ],
)
def test_the_digest_covers_contracts_definitions_roles_and_limits(change):
    assert rulebook(**change).digest != rulebook().digest


def test_a_stored_rulebook_comes_back_the_same():
    book = rulebook({"approval": [], "trusted": ["id"], "settle": 2})
    restored = Rulebook.model_validate_json(book.model_dump_json())
    assert restored.digest == book.digest
    assert restored.tools["wiki.edit"].contract == book.tools["wiki.edit"].contract


def test_it_holds_no_credential_of_an_agent():
    agent = {"env": {"KEY": "s3cret"}, "headers": {"Authorization": "s3cret"}, "tools": {}}
    assert "s3cret" not in Rulebook.of(Configuration(agents={"a": agent}), {}).model_dump_json()
