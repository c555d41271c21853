import pytest

from sayso_shop.catalogue import Product
from sayso_shop.importer import limits

CLEAN = 'sku,name,category,price,stock\n007,Mug,Kitchen,12.50,4\nS-1,"Sofa, grey",Home,1299,1200\n'
PRODUCTS = [
    Product("007", "Mug", "Kitchen", 1250, 4),
    Product("S-1", "Sofa, grey", "Home", 129900, 1200),
]
GERMAN = (
    "SKU;Name;Kategorie;Preis (€);Bestand\n"
    "007;Mug;Kitchen;12,50 €;4\nS-1;Sofa, grey;Home;1.299 €;1.200\n"
)
SAVED = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "german": GERMAN,
    "tabs": GERMAN.replace(";", "\t"),
    "bars": GERMAN.replace(";", "|"),
    "sep line": "sep=^\n" + GERMAN.replace(";", "^"),
    "title rows": 'Price list, "spring\nProduct,all\n\n' + CLEAN,
    "wrapped header": CLEAN.replace("price", '"Unit\nprice"'),
    "blank rows": CLEAN.replace("\n", "\n \n,,,,\n"),
    "spaces": CLEAN.replace(",", ", "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "escaped number": CLEAN.replace("007", "'007"),
    "total under the name": CLEAN + ",Total:,,1311.50,1204\n",
    "total under the sku": CLEAN + "Grand total,,,1311.50",
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, text):
    catalogue = read(text)
    assert catalogue.products == PRODUCTS
    assert not any(row.is_fault for row in catalogue.report.skipped)


def test_a_product_may_be_called_total(read):
    assert read(CLEAN + "T-1,Total,Bath,3,1\n").products[-1].title == "Total"


def test_lines_are_the_files_own(read):
    (skipped,) = read('Stock\n\nname,price\n"Two\nlines",1\nMug,soon\n').report.skipped
    assert (skipped.line, skipped.name) == (6, "Mug")


@pytest.mark.parametrize("row", ["P-1,Pen,Office,1,50,9", "P-1,Pen,Office,1,50,"])
def test_an_unquoted_separator_does_not_shift_values(read, row):
    catalogue = read(f"{CLEAN}{row}\n")
    assert catalogue.products == PRODUCTS
    assert "needs quotes" in catalogue.report.skipped[0].reason


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("Mug", '"Mug'), "line 2 has a quote that is not closed"),
        (CLEAN + 'P-1,"Pen', "line 4 has a quote that is not closed"),
        (CLEAN + "P-1,Pen,Office,1", "cut off: it ends on line 4"),
        ("name,price\n", "no rows below the header"),
        ("name,price\n" + "x" * 1_000_001 + ",1\n", "more than 1,000,000 characters"),
        ("name,price" + "," * 2000 + "\nMug,1\n", "more than 2,000 columns"),
    ],
    ids=range(6),
)
def test_a_broken_table_is_refused(refusal, text, cause):
    assert cause in refusal(text)


def test_rows_are_limited(refusal, monkeypatch):
    monkeypatch.setattr(limits, "ROWS", 1)
    assert "limit of 1 rows" in refusal(CLEAN)
