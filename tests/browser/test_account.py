import pytest
from playwright.sync_api import Error, expect

from tests.support.chat_page import intercept_request, type_in

MARKUP = "<img src=x onerror=alert(1)>"


def account(page, user):
    return page.get_by_role("button", name=f"Account: {user}")


def test_a_link_signs_in_once_and_the_session_outlives_a_restart(bank, screenshot):
    bank.allow("status of 401")
    link, page = bank.link(), bank.blank_page()
    page.goto("/#/runs")
    expect(page.get_by_role("heading", name="Sign in to Sayso")).to_be_visible()
    screenshot(page, "signed-out")
    page.goto(link)
    expect(account(page, "ann")).to_be_visible()
    assert "sign-in" not in page.url
    assert page.evaluate("document.cookie") == ""

    bank.restart()
    page.reload()
    expect(account(page, "ann")).to_be_visible()
    page.goto(link)
    expect(page.get_by_role("alert")).to_have_text("This link has been used already.")
    screenshot(page, "used-link")
    page.get_by_role("link", name="Continue as ann").click()

    account(page, "ann").click()
    expect(page.get_by_role("button", name="Switch user")).to_have_count(0)
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in to Sayso")).to_be_visible()
    page.goto(bank.link(seconds=-5))
    expect(page.get_by_role("alert")).to_have_text("This link has expired.")


def links_sent(page):
    """Returns a list to which each sign-in link that the page sends is appended."""
    sent = []

    def note(request):
        if request.method == "POST" and request.url.endswith("/v1/session"):
            sent.append(request)

    page.on("request", note)
    return sent


def test_a_refused_link_is_sent_once_by_someone_who_is_signed_in(bank):
    page = bank.open()
    expect(account(page, "ann")).to_be_visible()
    sent = links_sent(page)
    page.goto(bank.link(seconds=-5))
    expect(page.get_by_role("alert")).to_have_text("This link has expired.")
    assert len(sent) == 1


def test_a_late_401_for_the_previous_page_does_not_resend_a_link(bank):
    bank.allow("status of 401")
    page = bank.open()
    request = intercept_request(page, "**/v1/runs", lambda: type_in(page, "hello"))
    sent = links_sent(page)
    link = intercept_request(page, "**/v1/session", lambda: page.goto(bank.link("bo")))
    answer = link.fetch()
    request.fulfill(status=401)
    page.evaluate("""async () => {
        const api = await import("/static/lib/api.js");
        while (api.session) await api.pause(10);
    }""")
    link.fulfill(response=answer)
    expect(account(page, "bo")).to_be_visible()
    assert len(sent) == 1


def test_an_admin_makes_a_link_for_someone_else(bank, screenshot):
    page = bank.blank_page()
    page.goto(bank.link("admin", operator=True))
    account(page, "admin").click()
    page.get_by_role("button", name="Switch user").click()
    dialog = page.get_by_role("dialog", name="Switch user")
    dialog.get_by_label("User", exact=True).fill(MARKUP)
    dialog.get_by_role("button", name="Make a link").click()
    expect(dialog.get_by_role("alert")).to_have_text("Pick at least one role.")
    dialog.get_by_label("manager").check()
    dialog.get_by_role("button", name="Make a link").click()
    expect(dialog.get_by_label("Sign-in link")).to_be_focused()
    screenshot(page, "switch-user")

    other = bank.blank_page()
    other.goto(dialog.get_by_label("Sign-in link").input_value())
    expect(account(other, MARKUP)).to_have_text(MARKUP)
    assert other.request.get("/v1/me").json()["roles"] == ["manager"]

    dialog.get_by_label("User", exact=True).fill("bo")
    dialog.get_by_role("button", name="Make a link").click()
    dialog.get_by_role("link", name="Use it here").click()
    expect(account(page, "bo")).to_be_visible()
    expect(dialog).to_have_count(0)


def test_the_policy_stops_markup_and_the_harness_records_the_violation(bank):
    page = bank.open()
    expect(account(page, "ann")).to_be_visible()
    with (
        page.expect_console_message(lambda said: "Content-Security-Policy:" in said.text),
        pytest.raises(Error, match="TrustedHTML"),
    ):
        page.evaluate("document.body.innerHTML = '<b>bold</b>'")
    assert any("require-trusted-types-for" in error for error in bank.close_pages())
    bank.allow("Trusted|trusted-types")
