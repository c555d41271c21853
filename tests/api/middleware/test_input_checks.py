"""Input that could not be stored or sent back is refused, and starts no run."""

import json

import pytest

from sayso.contracts.roles import User
from tests.support.world import PAY, Client

pytestmark = pytest.mark.anyio

JSON = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
TEXTS = {r'"\ud83d"': "surrogate", r'"a\udc00\ud83db"': "surrogate", r'"a\u0000"': "NUL"}
NUMBERS = dict.fromkeys(["NaN", "-Infinity", "1e999", "9" * 400, "9" * 5000], "finite")
PLANS = [
    r'answer("\ud83d")',
    r'answer({"\ud83d": 1})',
    r'answer(f"\ud83d{1}")',
    'answer(f"{55357:c}")',
    r'"\ud83d"' "\nanswer(1)",
    r'x = extract("a", kind=Literal["\ud83d"])' "\nanswer(x)",
    r'bank.pay(payee_id="payee_rent", cents=1, **{"\ud83d": 1})',
    'bank.pay(payee_id=f"{55357:c}", cents=1)',
    r'check(False, "\U0000d83d")',
    "answer(1e308 * 1e308)",
    r'answer("a\0b")',
]
IN_REQUESTS = [
    ('{"intent": "hi", "goal": {"constraints": [BAD]}}', TEXTS),
    ('{"intent": "hi", "goal": {"success": BAD}}', TEXTS),
    ('{"intent": "hi", "goal": {"limits": {BAD: 1}}}', TEXTS),
    ('{"intent": "hi", "plan": BAD}', TEXTS),
    ('{"intent": "hi", "goal": {"limits": {"seconds": BAD}}}', NUMBERS),
]


async def test_no_route_accepts_an_invalid_value_in_a_body(world):
    async with world.serving() as ann:
        waiting = await ann.run(PAY)
        decision = {"digest": waiting["waiting"]["digest"], "action": "reject"}
        call = '{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": %s}'
        cases = [
            (
                f"/v1/runs/{waiting['id']}/decision",
                json.dumps(decision)[:-1] + ',"note":BAD}',
                TEXTS,
            )
        ]
        for body, bad_values in IN_REQUESTS:
            cases += [(path, body, bad_values) for path in ("/v1/runs", "/v1/plans/verify")]
            arguments = body[:-1] + ', "idempotency_key": "12345678"}'
            cases += [("/mcp", call % f'{{"name": "run", "arguments": {arguments}}}', bad_values)]
        for path, body, bad_values in cases:
            for value, cause in bad_values.items():
                refusal = await ann.request("POST", path, JSON, content=body.replace("BAD", value))
                assert (refusal.status_code, cause in refusal.text) == (422, True), (path, body)
        unescaped = '{"intent": "hi", "goal": {"constraints": ["\ud83d"]}}'
        for encoding in "utf-8", "utf-16":
            raw = unescaped.encode(encoding, "surrogatepass")
            refusal = await ann.request("POST", "/v1/runs", JSON, content=raw)
            assert refusal.json()["detail"].startswith("body.goal.constraints.0: ")
        assert (await ann.json("GET", "/v1/runs"))["items"] == [waiting]

        whole = r'{"intent": "\ud83d\ude00 \\ud83d NaN", "plan": "answer(1)"}'
        run = await ann.json("POST", "/v1/runs", headers=JSON | {"Accept": "*/*"}, content=whole)
        assert run["goal"]["intent"] == "😀 \\ud83d NaN"


async def test_an_invalid_value_in_a_url_a_header_or_a_token_is_refused(world):
    async with world.serving() as ann:
        path = f"/v1/runs/{(await ann.run('answer(1)'))['id']}"
        for address in (
            *("/v1/runs/%00", "/v1/runs/%ED%A0%BD/events", "/v1/runs?tool=%00", "/v1/runs?%ff=1"),
            *(f"{path}?wait=nan", f"{path}?at={'9' * 5000}", "/v1/runs?since=1e999"),
        ):
            assert (await ann.request("GET", address)).status_code == 422, address[:40]
        far = await ann.request("GET", f"{path}/events", {"Last-Event-ID": "9" * 30})
        assert far.status_code == 422

        deep = json.loads("[" * 300 + "]" * 300)
        users = [User(id="a\0"), User(id="a" * 256), User(id="a", roles=("\0",))]
        users += [User(id="a", claims={"x": each}) for each in (float("nan"), 10**400, "\0", deep)]
        for user in users:
            holder = Client(ann.http, ann.tokens, user)
            response = await holder.request("POST", "/v1/runs", json={"intent": "hi"})
            assert response.status_code == 401, response.text


async def test_a_plan_that_builds_an_invalid_value_ends_and_can_be_shown(world, caplog):
    async with world.serving() as ann:
        auditor = ann.named("al", "auditor")
        for plan in PLANS:
            await ann.json("POST", "/v1/plans/verify", json={"intent": "hi", "plan": plan})
            run = await ann.run(plan)
            assert run["status"] == "finished", plan
            assert len(await ann.stream(run)) == len(await auditor.events(run)) == run["seq"]
        assert len((await auditor.json("GET", "/v1/runs"))["items"]) == len(PLANS)
    assert not [each for each in caplog.records if each.levelname == "ERROR"]
