import subprocess
import sys
from contextlib import closing

import pytest

from sayso_shop import carts
from sayso_shop.database import open_shop, replace_catalogue
from sayso_shop.demo.seed import demo_offers, demo_products
from sayso_shop.refusal import Refusal
from sayso_shop.search import list_categories, search_products

STARTER = """
import sys
from sayso_shop import carts
from sayso_shop.database import open_shop
print(flush=True)
sys.stdin.read()
carts.add_item(open_shop(), "u", sys.argv[1], 1)
"""


def test_processes_that_start_at_once_share_one_shop(shop_dir):
    ids = [product.id for product in demo_products()[:3]]
    starters = [
        subprocess.Popen(
            [sys.executable, "-c", STARTER, product_id],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        for product_id in ids
    ]
    for starter in starters:
        with starter.stdout:
            starter.stdout.readline()
    for starter in starters:
        starter.stdin.close()
    assert [starter.wait() for starter in starters] == [0, 0, 0]
    with closing(open_shop()) as db:
        assert sorted(line.product_id for line in carts.get_cart(db, "u").lines) == ids


def test_the_demo_is_seeded_only_once(demo_shop):
    replace_catalogue(demo_shop, [])
    with closing(open_shop()) as db:
        assert list_categories(db) == []


def test_the_file_is_private_and_in_wal_mode(demo_shop, shop_dir):
    assert demo_shop.execute("PRAGMA journal_mode").fetchone()[0] == "wal"
    assert (shop_dir / "shop.db").stat().st_mode & 0o077 == 0


def test_another_format_is_refused(demo_shop):
    demo_shop.execute("PRAGMA user_version = 99")
    with pytest.raises(Refusal, match="has format 99"):
        open_shop()


def test_a_file_that_is_no_database_is_named_and_left_alone(shop_dir):
    shop_dir.mkdir()
    (shop_dir / "shop.db").write_text("my notes")
    with pytest.raises(Refusal, match=r"shop\.db cannot be opened: file is not a database"):
        open_shop()
    assert (shop_dir / "shop.db").read_text() == "my notes"


def test_every_demo_product_is_found_by_its_title(demo_shop):
    assert demo_products()
    for product in demo_products():
        found = {hit.id: hit.matched for hit in search_products(demo_shop, product.title)}
        assert found.get(product.id) == "name", product.title


def test_demo_offers_name_demo_categories():
    assert {o.category for o in demo_offers()} <= {None, *(p.category for p in demo_products())}
