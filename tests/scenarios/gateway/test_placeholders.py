"""An agent sees placeholders, and tools get the real values."""

import base64
import json

import pytest

from tests.support.gateway import decide, gateway, run_of, text_of

pytestmark = pytest.mark.anyio

LETTER = (
    "Dear Ida Berg,\r\nwe ship to 12 Mill Lane, Leeds. Mail ida@example.org (IDA@EXAMPLE.ORG),\n"
    "or open /u?to=ida%40example.org. Our docs write <EMAIL_ADDRESS_1> for an address.\n"
)


async def test_a_file_is_saved_exactly_as_it_was_read(world, drive):
    drive.agent["trusted"] = True
    drive.files.update(letter=LETTER, data='{"phone": 2025550143,\n "name": "Zo\\u00eb Berg"}')
    async with world.serving() as ann, gateway(ann) as agent:
        for name in ("letter", "data"):
            seen = text_of(await agent.ok("drive__read", path=name))
            assert not any(
                each in seen.lower() for each in ("berg", "mill", "ida@", "ida%", "0143")
            )
            assert text_of(await agent.ok("drive__read", path=name)) == seen
            code = "\nperson1 = 1"
            asked = await agent.error("NOT DONE", "drive__write", path="copy", content=seen + code)
            assert "carries personal data" in text_of(asked)
            await decide(ann, asked)
            assert not (await agent.outcome(asked)).is_error
            assert drive.files["copy"] == drive.files[name] + code
        events = await ann.named("al", "auditor").events(run_of(asked))
    assert "0143" not in json.dumps(events)


async def test_structured_content_is_masked_and_fits_its_published_schema(world, drive):
    drive.tools["contact"] = {"effect": "read", "personal": ["name"]}
    drive.tools["search"] = {"effect": "read", "accepts_personal": ["query"]}
    async with world.serving() as ann, gateway(ann) as agent:
        await agent.mcp.list_tools()  # The client then validates results.
        contact = await agent.ok("drive__contact")
        shown = contact.structured_content
        assert json.loads(text_of(contact)) == shown
        assert (shown["email"], shown["phone"]) == ("<EMAIL_ADDRESS_1>", "<PHONE_NUMBER_1>")
        assert "Zorblat" not in shown["name"]
        await agent.ok("drive__search", query=f"{shown['name']} {shown['phone']}")
    assert drive.searches == ["Zorblat Quux 2025550143"]


async def test_a_read_asks_before_it_takes_personal_data_to_another_server(world, drive):
    world.bank.update("ann", memo="Write to ida@example.org")
    drive.files["own"] = "bo@example.org"
    async with world.serving() as ann, gateway(ann) as agent:
        await agent.ok("drive__search", query=text_of(await agent.ok("drive__read", path="own")))
        memo = (await agent.ok("bank__account")).structured_content["memo"]
        asked = await agent.error("NOT DONE", "drive__search", query=memo)
        assert drive.searches == ["bo@example.org"]
        await decide(ann, asked)
        assert text_of(await agent.outcome(asked)) == "No match"
    assert drive.searches[1] == "Write to ida@example.org"


async def test_no_placeholder_is_ever_saved_or_reused(world, drive):
    world.configuration["gateway"] = {"session_seconds": 1e-6}
    drive.files.update(a="ida@example.org", b="bo@example.org")
    drive.files.update(c="card 4111 1111 1111 1111", d="card 5555 5555 5555 4444")
    async with world.serving() as ann, gateway(ann) as agent:
        seen = [text_of(await agent.ok("drive__read", path=name)) for name in "abcda"]
        assert len(set(seen)) == 4
        assert seen[0] == seen[4]
        for content in ("<EMAIL_ADDRESS_7>", "To EMAIL_ADDRESS_1", "[email_address 1]", seen[2]):
            await agent.error("NOT DONE", "drive__write", path="out", content=content)
        assert (await ann.json("GET", "/v1/approvals"))["items"] == []
        await ann.request("DELETE", "/v1/me/data")
        await agent.error("NOT DONE", "drive__search", query=seen[0])
    assert "out" not in drive.files


@pytest.mark.parametrize("personal", [[], ["owner"]])
async def test_images_and_links_pass_unless_the_contract_has_personal_fields(
    world, drive, personal
):
    drive.tools["picture"] = {"effect": "read", "personal": personal}
    async with world.serving() as ann, gateway(ann) as agent:
        blocks = (await agent.ok("drive__picture")).content
    if personal:
        assert [block.type for block in blocks] == ["text", "text"]
    else:
        assert (blocks[0].data, blocks[1].uri) == ("cG5nIQ==", "file:///r.pdf")


async def test_an_operator_can_let_the_agent_see_personal_data(world, drive):
    world.configuration["gateway"] = {"personal": "clear"}
    drive.files["letter"] = LETTER
    async with world.serving() as ann, gateway(ann) as agent:
        assert text_of(await agent.ok("drive__read", path="letter")) == LETTER


async def test_an_expired_placeholder_is_refused_and_never_means_another_value(world, drive):
    drive.files.update(a="ida@example.org", b="bo@example.org")
    async with world.serving() as ann, gateway(ann) as agent:
        first = await agent.ok("drive__read", path="a")
        await agent.ok("bank__account")
        assert await world.deps.store.removal.expire([run_of(first)["id"]]) == 1
        assert text_of(await agent.ok("drive__read", path="b")) != text_of(first)
        await agent.error("NOT DONE", "drive__search", query=text_of(first))
    assert drive.searches == []


async def test_a_text_file_is_masked_even_if_it_comes_as_base64(world, drive):
    drive.tools["download"] = {"effect": "read"}
    drive.files["list"] = "ida@example.org,card 4111 1111 1111 1111"
    async with world.serving() as ann, gateway(ann) as agent:
        result = await agent.ok("drive__download", path="list")
    blob = result.content[0].resource.blob
    assert base64.b64decode(blob) == b"<EMAIL_ADDRESS_1>,card <CREDIT_CARD_1>"
    assert result.structured_content["content"][0]["resource"]["blob"] == blob
