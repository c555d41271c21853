import pytest

DOUBLING = "a0: &a0 [x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


def test_scalars_stay_as_written(read):
    (product,) = read("- {id: 007, name: No, price: 1.250, description: ~}", "p.yml").products
    assert (product.id, product.title, product.price_cents) == ("007", "No", 125)
    assert product.description == ""


def test_aliases_merges_and_several_documents(read):
    text = "- &mug {name: Mug, price: 3}\n- {<<: *mug, name: Cup}\n---\nname: Pen\nprice: x\n"
    catalogue = read(text, "p.yaml")
    assert [(p.title, p.price_cents) for p in catalogue.products] == [("Mug", 300), ("Cup", 300)]
    assert catalogue.report.skipped[0].line == 4


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("- name: a\n  price: 1\n  name: b\n", "the key 'name' twice"),
        ("- name: a\n\tprice: 1\n", "Line 2 is not valid YAML: it is indented with a tab"),
        ("- name:\xa0a\n  price: 1\n", "Line 1 is not valid YAML: it has a no-break space"),
        ("- name: 'a\n", "not valid YAML"),
        ("- name: é\n  price: \x01\n", "Line 2 has a control character"),
        ("- {[a]: b}", "a key that is not text"),
        ("- {<<: a}", "merges"),
        ("&a [*a]", "has no anchor before it"),
        ("[" * 33 + "]" * 33, "deeper than the limit of 32"),
        (DOUBLING, "aliases repeat more than the limit"),
    ],
    ids=range(10),
)
def test_broken_yaml_is_refused(refusal, text, cause):
    assert cause in refusal(text, "p.yaml")
