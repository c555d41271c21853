import json
import socket
from pathlib import Path

import pytest
import yaml

from tests.support.budgets import OVER, limit_payments
from tests.support.listing_server import NOTES, listing, tool
from tests.support.reference_servers import EXAMPLES

ACCOUNT = {
    "balance_cents": 100_000,
    "limit_cents": 500,
    "memo": "",
    "payees": [],
    "updated_at": 0,
    "payments": [],
}
LIMIT = {
    "name": "a limit",
    "roles": ["customer"],
    "call": "bank.set_limit(cents=900)",
    "reads": {"bank.account": ACCOUNT},
}
CHANGED = {"bank.account": ACCOUNT | {"limit_cents": 900}}
LOCK, TEST = ("contracts", "lock"), ("contracts", "test", "cases.yaml")


def pay(cents):
    return {"call": f'bank.pay(payee_id="payee_rent", cents={cents})'}


@pytest.fixture
def run(shell, monkeypatch):
    def run_cases(*cases, options=()):
        assert Path("sayso.lock").exists() or shell(*LOCK).code == 0
        text = yaml.safe_dump({"cases": [LIMIT | each for each in cases]}, sort_keys=False)
        Path("cases.yaml").write_text(text)
        with monkeypatch.context() as offline:
            offline.setattr(socket.socket, "connect", None)
            return shell(*TEST, *options)

    return run_cases


def test_cases_meet_the_gates_the_guard_the_approvers_and_the_settling_table(run, world):
    world.contract("set_limit", settle=3600, idempotent=None)
    answered = {"answer": {"limit_cents": 900}}
    result = run(
        pay(100) | {"expect": {"approvers": ["requester"]}},
        pay(60_000) | {"expect": {"approvers": ["payments:approve", "requester"]}},
        pay(200_000) | {"expect": {"call": "refused", "because": "the balance covers it"}},
        pay(100) | {"roles": ["viewer"], "expect": "refused"},
        pay(100) | {"intent": "pay someone", "expect": "refused"},
        {"call": "bank.account()", "expect": "allowed"},
        answered | {"after": CHANGED, "expect": {"verdict": "PASS", "approvers": []}},
        answered | {"expect": {"verdict": "FAIL"}},
        {"answer": {"$lost": True}, "expect": {"verdict": "UNKNOWN"}},
        answered | {"after": {"bank.account": {"$error": "no"}}, "expect": {"verdict": "UNKNOWN"}},
    )
    assert (
        result.out == "No case calls bank.deposit, bank.refund.\n10 cases: 10 passed, 0 failed.\n"
    )
    assert (result.code, world.bank.calls()) == (0, [])


def test_a_case_says_what_was_spent_and_how_many_must_approve(run, world):
    limit_payments(world, over=OVER | {"count": 2})
    world.configuration["budgets"]["cap"] = {"tools": "bank.pay", "window": "1h", "max": 3}
    result = run(
        pay(100) | {"spent": {"payments": 4900}, "expect": {"approvers": []}},
        pay(101) | {"spent": {"payments": 4900}, "expect": {"approvers": OVER["by"]}},
        pay(1) | {"spent": {"cap": 3}, "expect": {"call": "refused", "because": "cap has 0 left"}},
        pay(5001) | {"expect": {"approvals": 1}},
    )
    assert "Expected 1 approvals, but it needs 2." in result.out
    assert "3 passed, 1 failed" in result.out
    assert "no such budget" in run(pay(1) | {"spent": {"cop": 1}, "expect": "allowed"}).err


def test_a_failure_names_its_place_and_what_happened(run):
    failing = {
        "to be refused, but it was allowed": {"expect": "refused"},
        "to be allowed, but it was refused: ": pay(200_000) | {"expect": "allowed"},
        "needs approval by requester and payments:approve": pay(60_000)
        | {"expect": {"approvers": ["requester"]}},
        "verdict PASS, but it is FAIL": {"answer": {"$error": "no"}, "expect": {"verdict": "PASS"}},
        'that says "weekend"': pay(200_000) | {"expect": {"call": "refused", "because": "weekend"}},
        # None of these slips may pass for a refusal.
        'answers bank.account(owner="tester"). Add it under `reads`': {
            "reads": {'bank.account(owner="other")': ACCOUNT},
            "expect": "refused",
        },
        "canned read of bank.account cannot be used": {
            "reads": {"bank.account": {"balance_cents": "many"}},
            "expect": "refused",
        },
        "No rule refused it": {"call": "bank.set_limit(cent=1)", "expect": "refused"},
        "No rule refused it, but": {
            "call": "bank.set_limit(cents=bank.account().payments[0].cents)",
            "expect": "refused",
        },
        "Give an `answer`": pay(100) | {"expect": {"verdict": "FAIL"}},
    }
    result = run(*failing.values(), options=["--json"])
    assert (result.code, result.json["failed"]) == (1, len(failing))
    lines = Path("cases.yaml").read_text().splitlines()
    for cause, case in zip(failing, result.json["cases"], strict=True):
        assert cause in case["failures"][0]
        assert lines[case["line"] - 1] == "- name: a limit"
    assert run({"expect": "refused"}).out.startswith("cases.yaml:2: FAILED a limit. Expected")


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ({}, "`expect` is missing"),
        ({"expect": {}}, "expects nothing"),
        ({"expect": {"approvers": None}}, "has no value"),
        ({"expect": {"verdikt": "PASS"}}, "Did you mean verdict?"),
        ({"expect": "allowed", "raeds": {}}, "Did you mean reads?"),
        ({"expect": "refused", "roles": "custmer"}, "Did you mean customer?"),
        ({"expect": "refused", "call": "bank.pai()"}, "Did you mean bank.pay?"),
        ({"expect": "refused", "call": "x = 1"}, "must make a call"),
        ({"expect": "allowed", "reads": {"bank.acount": {}}}, "Did you mean bank.account?"),
        ({"expect": "allowed", "reads": {"bank.account(ownr=1)": {}}}, "takes no ownr"),
        ({"expect": "allowed", "answer": {"$eror": "x"}}, "Did you mean $error?"),
    ],
)
def test_a_mistake_in_a_case_runs_none(run, case, cause):
    result = run(case)
    assert (result.code, result.out) == (1, "")
    assert result.err.startswith("error: cases.yaml:")
    assert cause in result.err


def test_cases_need_no_secret_but_a_rule_needs_its_variable(run, world):
    run({"expect": "allowed"})
    world.agent = {"url": "${BANK_URL}", "headers": {"Authorization": "Bearer ${BANK_TOKEN}"}}
    world.configuration["models"] = {"planner": {"name": "${MODEL}", "api_key": "${KEY}"}}
    assert run({"expect": "allowed"}).code == 0
    world.contract("set_limit", require=["args.cents < ${CEILING}"])
    assert "CEILING is not set" in run({"expect": "allowed"}).err


def test_a_missing_or_stale_lock_says_what_to_do(shell, run, world):
    deposit = world.tools.pop("deposit")
    assert run({"expect": "allowed"}).code == 0
    world.tools["deposit"] = deposit
    world.contract("pay", pin="0" * 32)
    stale = shell(*TEST).err
    assert (
        "bank.deposit is not in it, bank.pay has another pin. Run `sayso contracts lock`" in stale
    )
    assert "differs from the servers in bank.deposit" in shell(*LOCK, "--check").err
    Path("sayso.lock").write_text("<<<<<<< HEAD")
    assert "sayso.lock:1: this is not JSON" in shell(*TEST).err
    Path("sayso.lock").unlink()
    assert "Run `sayso contracts lock`" in shell(*TEST).err


def test_a_lock_is_stable_and_holds_only_configured_tools(shell, world, monkeypatch):
    names = {"get_note": {"effect": "read"}, "list_tags": {"effect": "read"}}
    world.configuration["agents"] = {"notes": {"python": "listed:server", "tools": names}}
    listing(monkeypatch, NOTES)
    shell(*LOCK)
    first = Path("sayso.lock").read_text()
    assert json.loads(first)["agents"]["notes"].keys() == names.keys()
    listing(monkeypatch, [tool("other"), *NOTES[::-1]])
    assert (shell(*LOCK).code, Path("sayso.lock").read_text()) == (0, first)
    listing(monkeypatch, NOTES[1:])
    assert "notes does not offer get_note" in shell(*LOCK).err
    assert Path("sayso.lock").read_text() == first


def test_a_rest_lock_holds_no_credential_and_its_cases_have_statuses(shell, run, world):
    secret, key = "hunter2-hunter2", [{"name": "id", "in": "path", "schema": {"type": "integer"}}]
    operation = {"parameters": key, "description": f"Signed in as {secret}", "responses": {}}
    paths = {"/notes/{id}": {"get": operation, "delete": operation}}
    Path("api.json").write_text(json.dumps({"openapi": "3.1.0", "paths": paths}))
    read = "attempt(notes.get_notes_by_id(id=args.id))"
    delete = {"effect": "write", "after": read, "ensure": "after is None", "settle": 5}
    world.configuration["roles"]["customer"].append("notes:*")
    world.configuration["agents"] = {
        "notes": {
            "openapi": "api.json",
            "url": "http://127.0.0.1:1",
            "headers": {"X-Api-Key": secret},
            "tools": {"get_notes_by_id": {"effect": "read"}, "delete_notes_by_id": delete},
        }
    }

    def case(status, verdict):
        reads = {"reads": {"notes.get_notes_by_id": {"id": 7}}}
        after = {"after": {"notes.get_notes_by_id(id=7)": {"$status": status}}}
        return reads | after | {"call": "notes.delete_notes_by_id(id=7)", "expect": verdict}

    result = run(case(404, {"verdict": "PASS"}), case(403, {"verdict": "UNKNOWN"}))
    assert result.out.endswith("2 passed, 0 failed.\n")
    assert secret not in Path("sayso.lock").read_text()


def test_the_retail_examples_cases_pass(shell):
    folder = EXAMPLES / "retail"
    options = "--config", str(folder / "sayso.yaml")
    result = shell("contracts", "test", str(folder / "cases.yaml"), *options)
    assert result.out.endswith(" passed, 0 failed.\n")


@pytest.mark.slow
def test_the_retail_examples_lock_matches_its_server(shell):
    config = str(EXAMPLES / "retail/sayso.yaml")
    child = shell.start("contracts", "lock", "--check", "--config", config)
    assert "matches the servers' 16 tools" in child.communicate()[0]
