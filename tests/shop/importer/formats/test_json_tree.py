import pytest


def test_a_row_knows_its_line_whatever_its_strings_hold(read):
    text = '[\n{"name": "a \\" {[", "x": {"y": [{}]},\n"price": 1},\n{"name": "b", "price": NaN}]'
    (skipped,) = read(text, "p.json").report.skipped
    assert (skipped.line, skipped.reason) == (4, "the price 'NaN' is not a number")


def test_a_json_number_is_never_ambiguous(read, refusal):
    assert read('[{"name": "a", "price": 1.250}]', "p.json").products[0].price_cents == 125
    assert "ambiguous" in refusal('[{"name": "a", "price": "1.250"}]', "p.json")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[{"name": "a"},\n]', "must have no comma"),
        ('// mine\n[{"name": "a"}]', "no comments"),
        ('[{"name": "a"},\n{"name":', "Line 2, column 9 is not valid JSON: the file ends"),
        ('[{"name": "a', "unterminated string"),
        ('[{"price": 1, "price": 2}]', "the key 'price' twice"),
        ("[" * 100_000, "deeper than the limit of 32"),
    ],
    ids=range(6),
)
def test_broken_json_is_refused(refusal, text, cause):
    assert cause in refusal(text, "p.json")
