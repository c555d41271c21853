import pytest

HEADER = "name;price;sale price;sale starts;sale ends\n"


@pytest.mark.parametrize(
    ("starts", "ends", "cents"),
    [
        ("", "", 800),
        ("2030-06-15 0:00:00", "2030-06-15 23:59:59", 800),
        ("2030-06-16", "", 1000),
        ("", "2030-06-14T23:59:59Z", 1000),
        ("", "14.06.2030", 1000),
        ("", "6/15/30, 4:30 PM", 800),
        ("", "14 Jun 2030", 1000),
        ("", "47648", 1000),
        ("", "47649", 800),
        ("1/2/2030", "3/4/2031", 800),
        ("13/1/2030", "1/12/2030", 800),
        ("1/13/2030", "1/12/2030", 1000),
    ],
)
def test_a_sale_price_holds_between_its_dates(read, starts, ends, cents):
    assert read(f"{HEADER}Mug;10;8;{starts};{ends}\n").products[0].price_cents == cents


def test_an_ambiguous_date_that_matters_needs_the_option(read, refusal):
    text = f"{HEADER}Mug;10;8;;1/12/2030\n"
    assert "'1/12/2030' on line 2 is ambiguous" in refusal(text)
    assert read(text, dates="day-first").products[0].price_cents == 800
    assert read(text, dates="month-first").products[0].price_cents == 1000


def test_what_is_no_date_skips_the_row(read):
    assert "'Easter' is not a date" in read(f"{HEADER}Mug;10;8;;Easter\n").report.skipped[0].reason
