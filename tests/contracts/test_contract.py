import re
from pathlib import Path
from typing import get_type_hints

import pytest
from pydantic import ValidationError

from sayso.contracts.contract import SCOPES, ApprovalRule, Contract, Source

DOCS = Path(__file__).parents[2] / "docs"


def test_the_defaults_are_safe():
    contract = Contract(effect="write")
    assert contract.approval == (ApprovalRule(when=None, by=None),)
    assert not (contract.trusted or contract.idempotent or contract.accepts_personal)
    assert (contract.settle, contract.timeout) == (None, 30)


def test_a_list_under_ensure_is_all_of_its_conditions():
    contract = Contract(effect="write", ensure=["after.a or after.b\n", "after.c"])
    assert contract.ensure == "(after.a or after.b) and (after.c)"


@pytest.mark.parametrize(
    "keys",
    [
        {"effect": None},
        {"effect": "delete"},
        {"aproval": []},
        {"approval": [{"who": "manager"}]},
        {"ensure": ""},
        {"ensure": []},
        {"ensure": ["after.ok", {"a": "b"}]},
        {"timeout": 0},
        {"settle": -1},
        {"settle": float("nan")},
        {"grounded": {"id": "result"}},
    ],
)
def test_a_contract_that_could_be_misread_is_refused(keys):
    with pytest.raises(ValidationError):
        Contract(**{"effect": "write"} | keys)


def test_every_expression_is_listed_with_its_path():
    single = ("parse", "before", "after", "ensure", "find", "lock", "undo", "summary", "fallback")
    named = ("bind", "require", "expect")
    contract = Contract(
        effect="write",
        description="Not an expression.",
        approval=[{}, {"when": "when"}],
        **{key: key for key in single},
        **{key: {"name": key} for key in named},
    )
    assert dict(contract.expressions()) == {
        **{(key,): key for key in single},
        **{(key, "name"): key for key in named},
        ("approval", 1, "when"): "when",
    }


def test_every_key_that_holds_expressions_has_a_scope():
    hints = get_type_hints(Contract, include_extras=True)
    keys = {key for key, hint in hints.items() if repr(Source) in repr(hint)}
    assert keys | {"approval", "ensure"} == SCOPES.keys(), "Update SCOPES in contracts/contract.py."


def test_every_key_is_documented():
    pages = "\n".join(page.read_text("utf-8") for page in DOCS.rglob("*.md"))
    first_cells = " ".join(re.findall(r"^\|([^|]+)\|", pages, re.MULTILINE))
    missing = [key for key in Contract.model_fields if f"`{key}`" not in first_cells]
    assert not missing, f"Add a row for {missing} to the table of contract keys in docs/."
