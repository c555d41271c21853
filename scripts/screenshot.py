"""Makes the README's picture from a real run of the shop: python -m scripts.screenshot FILE"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from anyio.from_thread import start_blocking_portal
from playwright.sync_api import expect, sync_playwright
from pytest import MonkeyPatch

from sayso.api.auth.sessions import sign_in_link
from sayso.contracts.roles import User
from tests.support.chat_page import expect_outcome, say
from tests.support.chromium import launch
from tests.support.restartable_server import RestartableServer
from tests.support.world import World

MAX_BYTES = 250_000
WINDOW = {"width": 1200, "height": 1130}
EARLIER = ["Are there any deals?", "Show me the best rated tent", "Find trail shoes under $100"]


def picture(site):
    site.start()
    for intent in EARLIER:
        site.client("ann", "shopper").run(None, intent)
    with sync_playwright() as playwright:
        expect.set_options(timeout=30_000)
        page = launch(playwright).new_page(
            viewport=WINDOW, device_scale_factor=1.25, reduced_motion="reduce"
        )
        page.goto(sign_in_link(site.tokens, site.url, User(id="ann", roles=("shopper",))).url)
        added = say(page, "Add the cheapest backpack to my cart and apply the best offer")
        expect_outcome(added, "Verified")
        order = say(page, "Check out to 12 Mill Lane, Leeds")
        expect(order.get_by_role("button", name="Approve")).to_be_visible()
        expect(page.get_by_role("link", name="Inbox")).to_contain_text("1")
        spare = page.locator(".thread").evaluate("(it) => it.scrollHeight - it.clientHeight")
        page.set_viewport_size(WINDOW | {"height": WINDOW["height"] + spare})
        return page.screenshot()


def main(path):
    with TemporaryDirectory() as folder, MonkeyPatch.context() as patch:
        world = World(Path(folder), patch)
        world.use_the_shop()
        with start_blocking_portal() as portal:
            site = RestartableServer(world, portal)
            try:
                png = picture(site)
            finally:
                site.close()
    if len(png) > MAX_BYTES:
        raise SystemExit(f"The picture has {len(png):,} bytes, and may have {MAX_BYTES:,}.")
    Path(path).write_bytes(png)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    main(sys.argv[1])
