import pytest

from sayso_shop.words import group_heads, stem, title_head, words

PLURALS = (
    "sofa/sofas shoe/shoes dress/dresses watch/watches box/boxes battery/batteries tie/ties "
    "hoodie/hoodies knife/knives shelf/shelves scarf/scarves glove/gloves tomato/tomatoes "
    "mouse/mice woman/women woman/womens lens/lenses bus/buses blouse/blouses toy/toys tv/tvs "
    "quiche/quiches vase/vases canvas/canvases axe/axes cactus/cactuses ski/skis menu/menus"
)


@pytest.mark.parametrize("pair", PLURALS.split())
def test_singular_and_plural_share_a_stem(pair):
    singular, plural = pair.split("/")
    assert stem(singular) == stem(plural)


@pytest.mark.parametrize("pair", ["bed/bedding", "glass/glasses", "short/shorts", "can/cane"])
def test_different_things_have_different_stems(pair):
    one, other = pair.split("/")
    assert stem(one) != stem(other)


def test_case_accents_and_apostrophes_do_not_count():
    assert words("Chef\u2019s CAFÉ-crème") == ["chefs", "cafe", "creme"]


@pytest.mark.parametrize(
    ("title", "noun"),
    [
        ("Sofa Pillow", "pillow"),
        ("Lamp for Sofa", "lamp"),
        ("Set of 2 Dining Chairs", "chair"),
        ("Carry-On Suitcase, Sand", "suitcase"),
        ("Trail Backpack 28L Black", "backpack"),
        ("Hoodie - Lavender (Recycled)", "hoodie"),
        ("Towel Set", "towel"),
    ],
)
def test_a_title_says_what_the_thing_is(title, noun):
    assert title_head(title) == stem(noun)


def test_a_group_may_hold_several_things():
    assert group_heads("Sofas & Arm Chairs") == {"sofa", "chair"}
