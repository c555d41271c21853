"""Connecting one's own account at a real OAuth-protected MCP server."""

from playwright.sync_api import expect

from tests.support.accessibility import check_accessibility
from tests.support.chat_page import expect_outcome, playbooks, press, say
from tests.support.oauth_server import WHO, protected_server


def test_a_run_waits_until_its_requester_connects_by_signing_in_or_pasting(bank, portal):
    with portal.wrap_async_context_manager(protected_server()) as notes:
        notes.configure(bank.world)
        playbooks(bank, {"who am I": WHO})
        bank.allow("status of 422")
        page = bank.open()
        card = say(page, "who am I").get_by_role("group", name="Connect your account")
        expect(card.get_by_role("button")).to_have_text(["Reject"])
        check_accessibility(page, "connect-wait")
        chat = page.url
        card.get_by_role("link", name="Connect notes").click()
        account = page.get_by_role("region", name="notes")
        press(account, "Connect")
        expect(page.get_by_role("alert")).to_contain_text("You did not allow access")
        notes.issuer.signed_in = "ann@notes"
        press(account, "Connect")
        expect(account).to_contain_text("Connected just now, by signing in.")

        press(account, "Disconnect")
        other_tab = page.context.new_page()
        other_tab.goto(chat)
        expect(other_tab.locator(".reply")).to_have_text("ann@notes")
        press(account, "Yes, disconnect")
        expect(account).to_contain_text("Not connected")
        turn = say(other_tab, "who am I")
        expect(turn.get_by_role("link", name="Connect notes")).to_be_visible()

        account.get_by_text("Paste a token instead").click()
        account.get_by_label("Your token").fill("wrong")
        press(account, "Save the token")
        expect(account.get_by_role("alert")).to_be_visible()
        check_accessibility(page, "connections")
        account.get_by_label("Your token").fill(notes.issuer.personal_token("ann@work"))
        press(account, "Save the token")
        expect(account).to_contain_text("with a pasted token")
        expect_outcome(turn, "Answered")
        expect(turn.locator(".reply")).to_have_text("ann@work")
