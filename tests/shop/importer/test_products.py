import pytest


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("b,,1,1", "no title"),
        ("b,Cup,,1", "no price"),
        ("b,Cup,-1,1", "the price '-1' is not between 0 and 100,000,000"),
        ("b,Cup,1e30,1", "the price '1e30' is not between 0 and 100,000,000"),
        ("b,Cup,1,2.5", "the stock '2.5' is not a whole number up to 1,000,000,000"),
        ("b,Cup,1,some", "the stock 'some' is not a number"),
        ("a,Cup,1,1", "line 2 already has the id 'a'"),
        (f"b,{'x' * 301},1,1", "the title is longer than 300 characters"),
    ],
    ids=range(8),
)
def test_a_faulty_row_is_skipped_with_its_reason(read, row, reason):
    catalogue = read(f"id,name,price,stock\na,Mug,1,1\n{row}\n")
    assert [product.id for product in catalogue.products] == ["a"]
    assert [(s.line, s.reason, s.is_fault) for s in catalogue.report.skipped] == [(3, reason, True)]


def test_generated_ids_avoid_given_ones(read):
    catalogue = read("id,name,price\n,Mug,1\n,Mug,2\nmug-2,Cup,3\n")
    assert [product.id for product in catalogue.products] == ["mug", "mug-3", "mug-2"]


@pytest.mark.parametrize(
    ("cells", "stocks"), [(["1", "0"], [7, 0]), (["Yes", "No"], [7, 0]), (["1", "12"], [1, 12])]
)
def test_in_stock_is_a_flag_or_a_count(read, cells, stocks):
    text = "name,price,In stock\n" + "".join(f"Mug,1,{cell}\n" for cell in cells)
    assert [product.stock for product in read(text, default_stock=7).products] == stocks


@pytest.mark.parametrize("sale", ["0", "-", "12"])
def test_what_is_no_sale(read, sale):
    assert read(f"name,price,sale price\nMug,10,{sale}\n").products[0].price_cents == 1000


def test_every_change_is_reported(read):
    catalogue = read(f"id,name,price,stock,rating,description\na,Mug,€16.6667,-1,9,{'x' * 5001}\n")
    (product,) = catalogue.products
    assert (product.price_cents, product.stock, product.rating) == (1667, 0, None)
    assert len(product.description) == 5000
    reported = " ".join(catalogue.report.assumptions)
    assert all(word in reported for word in ("rounded", "EUR", "below zero", "rating", "cut"))
