import json

import pytest

from sayso_shop.catalogue import Product, Review

MUG = {"id": 7, "name": "Mug", "category": "Kitchen", "price": 12.5, "stock": 4}
PEN = {"sku": "P", "title": "Pen", "categories": ["Office"], "price": {"amount": "1,50"}, "qty": 0}
PRODUCTS = [Product("7", "Mug", "Kitchen", 1250, 4), Product("P", "Pen", "Office", 150, 0)]
SHAPES = {
    "list": [MUG, PEN],
    "wrapped": {"name": "Shop", "offers": [{"code": "X"}], "products": [MUG, PEN]},
    "wrapped twice": {"data": {"items": [MUG, PEN]}},
    "under any name": {"count": 2, "goods": [MUG, PEN]},
    "by id": {"7": MUG, "P": PEN},
}


@pytest.mark.parametrize("name", ["p.json", "p.yaml", "p.txt"])
@pytest.mark.parametrize("document", SHAPES.values(), ids=SHAPES)
def test_the_list_is_found(read, document, name):
    assert read(json.dumps(document), name).products == PRODUCTS


def test_json_lines(read):
    assert read(f"{json.dumps(MUG)}\n\n{json.dumps(PEN)}\n", "p.jsonl").products == PRODUCTS
    assert read(json.dumps(MUG), "p.jsonl").products == PRODUCTS[:1]


def test_map_reaches_a_nested_value(read):
    text = json.dumps([MUG | {"trade": {"net": 9}}])
    assert read(text, "p.json", mapping={"price": "trade.net"}).products[0].price_cents == 900


def test_variants_and_reviews(read):
    tee = {
        "id": 1,
        "title": "Tee",
        "price": 20,
        "variants": [{"id": 2, "title": "S"}, {"id": 3, "title": "Tee XL", "price": 22}],
        "reviews": [{"rating": 4, "comment": "Soft"}, {"rating": 9, "text": "?"}],
    }
    small, large = read(json.dumps([tee]), "p.json").products
    assert (small.id, small.title, small.price_cents) == ("2", "Tee - S", 2000)
    assert (large.id, large.title, large.price_cents) == ("3", "Tee XL", 2200)
    assert small.reviews == (Review(4, "Soft"),)


@pytest.mark.parametrize("prices", [{"price": 20, "sale_price": 15}, {"price_cents": 1500}])
def test_a_variant_with_a_price_takes_none_from_its_parent(read, prices):
    variants = [{"title": "S"}, {"title": "XL", "price": 22}, {"title": "M", "sale_price": 9}]
    products = read(
        json.dumps([{"title": "Tee", **prices, "variants": variants}]), "p.json"
    ).products
    assert [product.price_cents for product in products] == [1500, 2200, 900]


def test_an_item_that_is_no_product_is_reported(read):
    (skipped,) = read(json.dumps([MUG, None]), "p.json").report.skipped
    assert "item 2" in skipped.reason


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ([], "no list of products"),
        (3, "no list of products"),
        ({"error": "Not logged in"}, "No column holds the title"),
        ({"new": [MUG], "old": [PEN]}, "Both 'new' and 'old'"),
    ],
)
def test_a_document_without_one_list_of_products(refusal, document, cause):
    assert cause in refusal(json.dumps(document), "p.json")
