"""The web app in Chromium, in front of a real server. Tests use Playwright's sync API.

    def test_it(bank, screenshot):              # or `shop`
        bank.world.contract("pay", settle=None) # the server starts when it is first needed
        run = bank.api().run(PAY)               # tests.support.world.Client, but blocking
        page = bank.open(f"/runs/{run['id']}")  # as ann, a customer (in the shop, a shopper)
        other = bank.open("/inbox", "bo", "manager", width=375, scheme="dark")
        bank.wait(bank.world.bank.held, "pay")  # anything async
        bank.restart()                          # or kill(), then start(): a SIGKILL, the same port
        bank.allow("status of 409")             # a console error that the test means to cause
        screenshot(page, "run")                 # .cache/screenshots/run.png

`check_accessibility(page, name)` runs axe-core, wide and narrow, in light and in dark.
Any other console error, uncaught exception or breach of the Content-Security-Policy fails the test.
"""

import re
from pathlib import Path

import pytest
from anyio.from_thread import start_blocking_portal
from playwright.sync_api import expect, sync_playwright

from tests.support.accessibility import SCREENSHOTS
from tests.support.chromium import launch

HERE = Path(__file__).parent
TIMEOUT_MS = 90_000
REPORT_CSP_VIOLATIONS = """addEventListener("securitypolicyviolation", (event) =>
    console.error(`Content-Security-Policy: ${event.violatedDirective} ${event.blockedURI}`))"""
SIGNED_OUT = r"status of 401 .*/v1/session$"
"""The expected error by which the app finds out that nobody is signed in."""


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(HERE):
            item.add_marker(pytest.mark.browser)
            item.add_marker(pytest.mark.timeout(600))


class BrowserHarness:
    """Runs a server, and opens pages on it with a separate browser profile for each user."""

    def __init__(self, site, browser, role):
        self._site, self._browser, self._role = site, browser, role
        self.world, self.start, self.wait = site.world, site.start, site.portal.call
        self.pages, self._errors, self._allowed = [], [], [SIGNED_OUT]

    @property
    def url(self):
        if self._site.url is None:
            self.start()
        return self._site.url

    @property
    def tokens(self):
        """Signs tokens for the server, once it has started."""
        return self._site.tokens

    def api(self, user="ann", *roles):
        return self._site.client(user, *(roles or [self._role]))

    def link(self, user="ann", *roles, **options):
        from sayso.api.auth.sessions import sign_in_link
        from sayso.contracts.roles import User

        url, person = self.url, User(id=user, roles=roles or (self._role,))
        return sign_in_link(self._site.tokens, url, person, **options).url

    def blank_page(self, *, width=1280, height=800, scheme="light"):
        """A blank page, with nobody signed in. `page.goto("/#/runs")` works."""
        context = self._browser.new_context(
            base_url=self.url,
            viewport={"width": width, "height": height},
            color_scheme=scheme,
            reduced_motion="reduce",
        )
        context.set_default_timeout(TIMEOUT_MS)
        context.add_init_script(REPORT_CSP_VIOLATIONS)
        context.on("console", self._on_console)
        context.on("weberror", lambda thrown: self._errors.append(str(thrown.error.stack)))
        self.pages.append(context.new_page())
        return self.pages[-1]

    def open(self, route="/", user="ann", *roles, **page_options):
        page = self.blank_page(**page_options)
        code = self.link(user, *roles).rpartition("/")[2]
        assert page.request.post("/v1/session", data={"code": code}).ok
        page.goto(f"/#{route.removeprefix('/#').removeprefix('#')}")
        return page

    def kill(self):
        self.allow("net::ERR_")
        self._site.kill()

    def restart(self):
        self.kill()
        self.start()

    def allow(self, pattern):
        self._allowed.append(pattern)

    def close_pages(self):
        """Closes every page, and returns the errors that were not allowed."""
        for page in self.pages:
            page.context.close()
        return [e for e in self._errors if not any(re.search(p, e) for p in self._allowed)]

    def _on_console(self, message):
        if message.type == "error":
            self._errors.append(f"{message.text} {message.location['url']}")


@pytest.fixture(scope="session")
def browser():
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture(scope="session")
def portal():
    """Runs an event loop in another thread, because Playwright uses this thread's loop."""
    with start_blocking_portal() as portal:
        yield portal


@pytest.fixture
def bank(world, browser, portal):
    yield from _harness(world, browser, portal, "customer")


@pytest.fixture
def shop(world, browser, portal):
    world.use_the_shop()
    yield from _harness(world, browser, portal, "shopper")


@pytest.fixture
def screenshot():
    return lambda page, name: page.screenshot(path=SCREENSHOTS / f"{name}.png")


def _harness(world, browser, portal, role):
    from tests.support.restartable_server import (
        RestartableServer,  # Slow to import, and not needed to collect tests.
    )

    site = RestartableServer(world, portal)
    harness = BrowserHarness(site, browser, role)
    yield harness
    try:
        assert harness.close_pages() == []
    finally:
        site.close()
