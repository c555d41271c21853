import pytest

from sayso_shop.catalogue import Product, Review
from sayso_shop.database import replace_catalogue


@pytest.fixture(autouse=True)
def small_shop(demo_shop):
    """Three products, with the demo's offers."""
    replace_catalogue(
        demo_shop,
        [
            Product("tent", "Dome Tent", "Outdoors", 20000, 3, reviews=(Review(4, "Dry."),)),
            Product("mug", "Tin Mug", "Kitchen", 1010, 5000, rating=4.5),
            Product("kite", "Box Kite", "Outdoors", 2500, 0),
        ],
    )
    return demo_shop
