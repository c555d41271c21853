import pytest

from sayso.planning.playbooks.matching import Playbooks

CHEAPEST = {"sort": "price_asc"}
IT = {"pointed": True, "this": True}
SECOND = {"pointed": True, "k": 2}
HOME = {"address": "12 Mill Lane, Leeds"}

MEANINGS = {
    "I'm looking for trail shoes under $100": ("search", {"query": "trail shoes", "high": 10000}),
    "Do you sell tents between 50 and 300 dollars?": (
        "search",
        {"query": "tents", "low": 5000, "high": 30000},
    ),
    "show me sofas sorted by price": ("search", {"query": "sofas", **CHEAPEST}),
    "what's the cheapest sofa": ("search", {"query": "sofa", "top": True, **CHEAPEST}),
    "buy a tent": ("search", {"query": "tent"}),
    "find something under $10": ("search", {"high": 1000}),
    "tell me about the second one": ("details", SECOND),
    "show me product OUT-101": ("details", {"id": "OUT-101"}),
    "what do you sell?": ("categories", {}),
    "add two of the second one": ("add", {"n": 2, **SECOND}),
    "add item 2": ("add", SECOND),
    "add 3 to my cart": ("add", {"n": 3, **IT}),
    "I'd like to add it to my basket, please": ("add", IT),
    "add to cart": ("add", IT),
    "can I get 3 of the second one?": ("add", {"n": 3, **SECOND}),
    "add another": ("add", IT),
    "put a pair of sandals in my cart": ("add", {"query": "sandals"}),
    "add a mug with code save10": ("add", {"query": "mug", "code": "save10"}),
    "Find the cheapest backpack under $100, add it to my cart and apply the best offer.": (
        "add",
        {"query": "backpack", "high": 10000, "best": True, **CHEAPEST},
    ),
    "search for mugs, add 2 of the cheapest one, then check out to 12 Mill Lane, Leeds": (
        "add",
        {"query": "mugs", "n": 2, **CHEAPEST, **HOME},
    ),
    "what's in my cart?": ("cart", {}),
    "make it three": ("change", {"to": 3, **IT}),
    "set the quantity of the tent to 0": ("change", {"name": "tent", "to": 0}),
    "take one mug out of my cart": ("change", {"name": "mug", "n": 1}),
    "remove everything from my cart": ("empty", {}),
    "any deals?": ("offers", {}),
    "find the best deal": ("offers", {}),
    "apply SAVE10": ("apply_offer", {"code": "SAVE10"}),
    "apply the best coupon and checkout to 12 Mill Lane, Leeds": (
        "apply_offer",
        {"best": True, **HOME},
    ),
    "remove the coupon": ("remove_offer", {}),
    "place my order and ship it to 12 Mill Lane, Leeds.": ("checkout", HOME),
    "I want to check out": ("checkout_without_address", {}),
    "where is my order?": ("orders", {}),
    "cancel order ORD-1001": ("cancel_order", {"id": "ORD-1001"}),
    "undo that": ("undo", {}),
    "what can you do?": ("help", {}),
    "trail shoes": ("keywords", {"first": "trail", "second": "shoes"}),
}


@pytest.fixture(scope="module")
def playbooks(configuration):
    return Playbooks(configuration.playbooks)


@pytest.mark.parametrize("intent", MEANINGS)
def test_what_a_request_means(playbooks, intent):
    match = playbooks.match(intent)
    filled = {slot: value for slot, value in match.slots.items() if value is not None}
    assert (match.name, filled) == MEANINGS[intent]


def test_a_plan_holds_only_what_was_asked_for(playbooks):
    plan = playbooks.match("add a tent").playbook.plan
    assert "cart.add_item" in plan
    assert "checkout" not in plan
    assert "offers" not in plan
