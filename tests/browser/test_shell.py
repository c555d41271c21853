"""The frame around the pages."""

from playwright.sync_api import expect

from tests.support.accessibility import check_accessibility
from tests.support.chat_page import intercept_request, press, say


def test_the_account_screens_pass_the_audit_and_an_ended_session_asks_for_a_link(bank):
    bank.allow("status of 401")
    page = bank.blank_page()
    page.goto(bank.link("admin", operator=True))
    press(page, "Account: admin")
    check_accessibility(page, "menu")
    press(page, "Switch user")
    page.get_by_label("User", exact=True).fill("bo")
    page.get_by_label("manager").check()
    press(page, "Make a link")
    expect(page.get_by_label("Sign-in link")).to_be_focused()
    check_accessibility(page, "switch-user")
    page.keyboard.press("Escape")

    page.context.clear_cookies()
    page.evaluate("dispatchEvent(new Event('offline'))")  # The shell asks the server at once.
    expect(page.get_by_role("heading", name="Sign in to Sayso")).to_be_visible()
    check_accessibility(page, "signed-out")


def test_a_late_response_does_not_replace_a_newer_one(bank):
    page = bank.open("/agents")
    slow = intercept_request(
        page, "**/v1/conversations?*", page.get_by_role("link", name="Chat").click
    )
    before = slow.fetch()
    assert before.json()["items"] == []
    say(page, "hello")
    conversations = page.get_by_role("navigation", name="Conversations")
    expect(conversations).to_contain_text("hello")
    with page.expect_request_finished(lambda request: request == slow.request):
        slow.fulfill(response=before)
    page.evaluate("fetch('/healthz').then((answer) => answer.text())")  # By then it is drawn.
    assert "hello" in conversations.inner_text()
