from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso_shop.importer.report import ImportRefused

SAMPLES = {
    "p.csv": 'sku,name,price,stock,sale price,sale ends\na,"Mug",1.50,3,1,1/2/30\nb,Cup,2,4,,\n',
    "p.json": '{"products": [{"id": "a", "name": "Mug", "price": 1.5, "variants": [{"qty": 1}]}]}',
    "p.yaml": "- &a\n  name: Mug\n  price: 1.5\n- <<: *a\n  reviews: [{rating: 4}]\n",
}


@pytest.mark.parametrize("name", SAMPLES)
@settings(max_examples=200)
@given(
    at=st.integers(0, 90),
    removed=st.integers(0, 9),
    added=st.text("\"',;:{}[]\\\n\t\0-*&<e9.é\u2028²", max_size=4),
)
def test_a_damaged_file_gives_sound_products_or_a_message(read, name, at, removed, added):
    text = SAMPLES[name]
    with suppress(ImportRefused):
        products = read(text[:at] + added + text[at + removed :], name).products
        assert len({product.id for product in products}) == len(products)
        assert all(p.id and p.title and p.price_cents >= 0 and p.stock >= 0 for p in products)


def test_yaml_is_known_without_its_extension(read):
    assert read("# Spring\n- name: Mug\n  price: 2\n", "p").products[0].title == "Mug"
