"""More runs than `limits.queued_runs`."""

import asyncio

import pytest

pytestmark = pytest.mark.anyio


async def test_overload_is_refused_with_retry_after_until_there_is_room(world):
    async def post(key):
        body = {"intent": "look", "plan": "bank.account()"}
        return await ann.request("POST", "/v1/runs", json=body, headers={"Idempotency-Key": key})

    world.configuration["limits"] = {"queued_runs": 3}
    world.bank.arm("account", "hold_before", times=3)
    async with world.serving() as ann:
        answers = dict(zip("abcdefgh", await asyncio.gather(*map(post, "abcdefgh")), strict=True))
        accepted = [key for key in answers if answers[key].status_code == 202]
        refused = [each for each in answers.values() if each.status_code == 503]
        assert (len(accepted), len(refused), refused[0].headers["Retry-After"]) == (3, 5, "5")
        assert (await post(accepted[0])).json()["id"] == answers[accepted[0]].json()["id"]
        await world.bank.held("account", 3)
        world.bank.release()
        for key in accepted:
            await ann.settled(answers[key].json())
        assert (await post("later")).status_code == 202
