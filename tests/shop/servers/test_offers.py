from datetime import date

import pytest

from tests.support.shop_calls import call, refusal

pytestmark = pytest.mark.anyio


async def fill_cart(product_id, quantity=1):
    return await call("cart.set_quantity", user_id="u", product_id=product_id, quantity=quantity)


async def apply(code):
    return await call("offers.apply_offer", user_id="u", code=code)


async def savings():
    listed = await call("offers.list_offers", user_id="u")
    return [(offer["code"], offer["saving_cents"]) for offer in listed["offers"]]


async def test_offers_that_apply_are_listed_best_first():
    assert await savings() == []
    await fill_cart("mug")
    assert await savings() == [("WELCOME5", 51)]
    await fill_cart("tent")
    assert await savings() == [("TRAIL15", 3000), ("WELCOME5", 1051), ("SAVE10", 1000)]


async def test_an_offer_replaces_the_last_and_comes_off_by_its_code():
    await fill_cart("tent")
    await apply("SAVE10")
    cart = await apply("trail15")
    assert (cart["offer_code"], cart["total_cents"]) == ("TRAIL15", 17000)
    assert "not on this cart" in await refusal("offers.remove_offer", user_id="u", code="SAVE10")
    cart = await call("offers.remove_offer", user_id="u", code="Trail15")
    assert (cart["offer_code"], cart["total_cents"]) == (None, 20000)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("SAVE10", "needs a subtotal of $75.00, and the cart's is $10.10"),
        ("TRAIL15", "nothing from Outdoors"),
        ("BIGCART", "expired on 2020-01-31"),
        ("NOPE", "no offer with the code 'NOPE'"),
    ],
)
async def test_the_unmet_condition_is_named_and_the_old_offer_stays(small_shop, code, message):
    small_shop.execute("UPDATE offers SET expires_on = '2020-01-31' WHERE code = 'BIGCART'")
    await fill_cart("mug")
    cart = await apply("WELCOME5")
    assert message in await refusal("offers.apply_offer", user_id="u", code=code)
    assert await call("cart.get_cart", user_id="u") == cart


async def test_an_offer_counts_only_while_its_conditions_hold():
    await fill_cart("mug", 8)
    discounted = await apply("SAVE10")
    smaller = await fill_cart("mug", 7)
    assert (smaller["offer_code"], smaller["discount_cents"]) == (None, 0)
    assert await fill_cart("mug", 8) == discounted


async def test_an_offer_from_creation_to_withdrawal():
    terms = {
        "description": "Free mugs",
        "percent_off": None,
        "amount_off_cents": 5000,
        "min_subtotal_cents": 1010,
        "category": "kitchen",
        "expires_on": date.max.isoformat(),
    }
    offer = await call("offers.create_offer", code="mugs", **terms)
    assert offer == {"code": "MUGS", **terms}
    assert offer in (await call("offers.list_all_offers"))["offers"]
    await fill_cart("mug")
    await fill_cart("tent")
    assert (await apply("MUGS"))["discount_cents"] == 1010, "never more than it covers"

    assert await call("offers.withdraw_offer", code="mugs") == offer
    assert offer not in (await call("offers.list_all_offers"))["offers"]
    await call("offers.create_offer", code="mugs", **terms)
    assert (await call("cart.get_cart", user_id="u"))["offer_code"] is None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"percent_off": None}, "exactly one of"),
        ({"amount_off_cents": 100}, "exactly one of"),
        ({"percent_off": 101}, "percent_off"),
        ({"code": "save10"}, "already is an offer with the code SAVE10"),
        ({"code": "two words"}, "code"),
        ({"category": "Outdors"}, "Did you mean 'Outdoors'?"),
        ({"expires_on": "2020-01-31"}, "expired already"),
    ],
)
async def test_a_bad_offer_is_not_created(change, message):
    before = await call("offers.list_all_offers")
    offer = {"code": "NEW", "description": "New", "percent_off": 10, **change}
    assert message in await refusal("offers.create_offer", **offer)
    assert await call("offers.list_all_offers") == before
