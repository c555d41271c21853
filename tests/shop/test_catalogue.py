import sqlite3
from contextlib import closing

import pytest

from sayso_shop import carts, orders
from sayso_shop.catalogue import Product
from sayso_shop.database import open_shop, read_transaction, replace_catalogue
from sayso_shop.offers import all_offers
from sayso_shop.search import list_categories, search_products

MUG = Product("mug", "Tin Mug", "Kitchen", 900, 5)
JUG = Product("jug", "Tin Jug", "Kitchen", 1900, 5)


def test_offers_and_orders_stay_and_vanished_products_leave_carts(demo_shop):
    offers = all_offers(demo_shop)
    assert replace_catalogue(demo_shop, iter([MUG, JUG])) == 2
    carts.add_item(demo_shop, "u", "jug", 1)
    order = orders.checkout(demo_shop, "u", "1 Main St", "r")
    carts.add_item(demo_shop, "u", "jug", 1)
    carts.add_item(demo_shop, "u", "mug", 1)

    replace_catalogue(demo_shop, [MUG])
    assert search_products(demo_shop, "jug") == []
    assert all_offers(demo_shop) == offers
    assert orders.list_orders(demo_shop, "u") == [order]
    assert orders.cancel_order(demo_shop, "u", order.id).status == "cancelled"

    replace_catalogue(demo_shop, [MUG, JUG])
    assert [line.product_id for line in carts.get_cart(demo_shop, "u").lines] == ["mug"]


@pytest.mark.parametrize(
    ("bad", "error"),
    [(MUG, ValueError), (Product("jug", "Jug", "Kitchen", 1900, -1), sqlite3.IntegrityError)],
)
def test_a_bad_product_leaves_the_old_catalogue(demo_shop, bad, error):
    before = list_categories(demo_shop), search_products(demo_shop, "sofa")
    with pytest.raises(error):
        replace_catalogue(demo_shop, [MUG, bad])
    assert (list_categories(demo_shop), search_products(demo_shop, "sofa")) == before


def test_a_call_in_progress_keeps_the_catalogue_that_it_began_with(demo_shop):
    with read_transaction(demo_shop), closing(open_shop()) as importer:
        sofas = search_products(demo_shop, "sofa")
        replace_catalogue(importer, [MUG])
        assert search_products(demo_shop, "sofa") == sofas != []
    assert search_products(demo_shop, "sofa") == []
