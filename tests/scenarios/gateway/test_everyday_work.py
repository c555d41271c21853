"""What an agent meets in ordinary work on files."""

import json

import pytest

from tests.support.gateway import gateway, run_of, text_of

pytestmark = pytest.mark.anyio


async def test_an_argument_that_may_be_personal_is_not_hidden_from_its_author(world, drive):
    drive.tools["read"] = {"effect": "read", "accepts_personal": ["path"]}
    drive.files["docs/Zorblat.md"] = "This is docs/Zorblat.md"
    drive.files["to/ida@example.org"] = "Hello"
    drive.files["index"] = "docs/Zorblat.md\nto/ida@example.org"
    async with world.serving() as ann, gateway(ann) as agent:
        index = text_of(await agent.ok("drive__read", path="index"))
        assert index == "docs/Zorblat.md\nto/<EMAIL_ADDRESS_1>"
        read = [await agent.ok("drive__read", path=path) for path in index.splitlines()]
        assert list(map(text_of, read)) == ["This is docs/Zorblat.md", "Hello"]
        again = await agent.ok("drive__read", path="index")
        assert text_of(again) == index
        auditor = ann.named("al", "auditor")
        for result in read[0], again:
            assert "Zorblat" not in json.dumps(await auditor.events(run_of(result)))


async def test_a_refusal_of_text_says_how_to_get_the_work_done(world, drive):
    drive.files["test"] = "CARD = '4242 4242 4242 4242'  # ida@example.org"
    async with world.serving() as ann, gateway(ann) as agent:
        seen = text_of(await agent.ok("drive__read", path="test"))
        card = await agent.error("NOT DONE", "drive__write", path="test", content=seen)
        assert "edit only the parts before or after it" in text_of(card)
        name = await agent.error("NOT DONE", "drive__write", path="a", content="EMAIL_ADDRESS_1=")
        assert "choose a name" in text_of(name)


async def test_an_agent_can_correct_a_write_that_its_server_refused(world, drive):
    drive.items.append("b")
    async with world.serving() as ann, gateway(ann) as agent:
        refused = await agent.error("UNKNOWN", "drive__remove", item_id="a")
        assert "sayso__cancel and make a corrected one" in text_of(refused)
        await agent.call("sayso__cancel", run_id=run_of(refused)["id"])
        await agent.outcome(refused)
        await agent.ok("drive__remove", item_id="b")
        assert (await ann.json("GET", "/v1/approvals"))["items"] == []
        await agent.error("UNKNOWN", "drive__remove", item_id="a")
    assert drive.items == []
