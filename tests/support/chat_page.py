"""Actions and assertions on the chat page."""

from playwright.sync_api import expect


def request_box(page):
    return page.get_by_role("textbox", name="Request")


def type_in(page, text):
    request_box(page).fill(text)
    request_box(page).press("Enter")


def say(page, intent):
    """Sends a request, and returns the locator of its turn."""
    type_in(page, intent)
    expect(request_box(page)).to_have_value("")
    return page.get_by_role("article").nth(page.get_by_role("article").count() - 1)


def press(where, label):
    where.get_by_role("button", name=label, exact=True).click()


def expect_outcome(turn, outcome):
    expect(turn.locator(".outcome .badge")).to_have_text(outcome)


def statuses(turn):
    return turn.locator(".present .step-status")


def intercept_request(page, address, act):
    """Calls `act`, and returns its first request to that address, for the test to answer."""
    routes = []
    page.route(address, lambda route: route.continue_() if routes else routes.append(route))
    act()
    while not routes:
        page.wait_for_timeout(10)  # Playwright calls handlers only while it is called.
    return routes[0]


def playbooks(visit, plans):
    """Adds a playbook for each intent and its plan."""
    visit.world.configuration["playbooks"] = {
        f"playbook_{index}": {"patterns": [intent], "plan": plan}
        for index, (intent, plan) in enumerate(plans.items())
    }
