import pytest

from sayso_shop.importer.text import plain_text


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        ("<p>Soft <b>cot</b>ton</p><ul><li>Warm</li></ul>", "Soft cotton Warm"),
        ("<style>p {}</style>Tea<!-- x --> &amp; cake<br/>", "Tea & cake"),
        ("Ages <5, <Limited> R&D&copy", "Ages <5, <Limited> R&D&copy"),
        ("Cafe\u0301\xa0 mug\n\0", "Café mug"),
        ("\x1b[31mRed\x1b[0m\ud800", "Red"),
    ],
)
def test_plain(cell, text):
    assert plain_text(cell) == text
