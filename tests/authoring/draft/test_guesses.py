import pytest

from sayso.authoring.draft.guesses import guess_effect
from sayso.authoring.tool_listing import ListedTool
from tests.support.listing_server import tool


@pytest.mark.parametrize(
    "listed",
    [
        tool("getCommit"),
        tool("crm-search-orders"),
        tool("tree", "Fetches the tree."),
        tool("weather", "查询天气"),
        tool("validate_address", read_only_hint=True),
        tool("list_orders", read_only_hint=True, destructive_hint=True),
    ],
    ids=lambda listed: listed.name,
)
def test_a_read_has_a_sign_of_its_own(listed):
    assert guess_effect(ListedTool.of(listed)).effect == "read"


@pytest.mark.parametrize(
    "listed",
    [
        tool("frobnicate"),
        tool("frobnicate_it", read_only_hint=True),
        tool("delete_all", "Lists things.", read_only_hint=True),
        tool("validate_coupon"),
        tool("get_token", read_only_hint=False),
        tool("get_lease", destructive_hint=True),
        tool("get_or_create_user"),
        tool("find_and_book"),
        tool("mark_as_read"),
        tool("list_item_remove"),
        tool("get_message", "Gets the next message and removes it from the queue."),
        tool("get_report", "Generates a report."),
        tool("get_page", "获取并保存网页"),
        tool("get_chart", None, "outputPath"),
        tool("query", "Query the database with SQL.", "query"),
        tool("list", None, "action"),
    ],
    ids=lambda listed: listed.name,
)
def test_anything_else_is_a_write(listed):
    assert guess_effect(ListedTool.of(listed)).effect == "write"


def test_the_reason_says_when_the_server_disagrees():
    plain, hinted = tool("open_nodes"), tool("open_nodes", read_only_hint=True)
    assert guess_effect(ListedTool.of(plain)) == ("write", 'its name says "open"')
    assert guess_effect(ListedTool.of(hinted)).reason.endswith(
        "though the server calls it read-only"
    )
