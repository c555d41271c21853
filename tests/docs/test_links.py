"""The manual's links and the file paths that it names lead somewhere."""

import re

import pytest

from tests.support.docs import DOCS, PAGES, ROOT


def prose(page):
    return re.sub(r"(?ms)^```.*?^```$", "", page.read_text("utf-8"))


def anchors(page):
    """Returns the anchors that GitHub derives from the page's headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    return re.findall(r"\]\((?!\w+:)([^)]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_relative_link_resolves():
    found = [(page, link) for page in PAGES for link in links(page)]
    assert found
    broken = [(page, link) for page, link in found if not resolves(page, link)]
    assert [f"{page.relative_to(ROOT)}: {link}" for page, link in broken] == []


def test_the_readme_links_to_every_page():
    linked = {ROOT / link.partition("#")[0] for link in links(ROOT / "README.md")}
    assert set(DOCS.rglob("*.md")) - linked == set()


def named_paths(page):
    """Returns the files and folders in a page's code spans and blocks, except for placeholders."""
    text = page.read_text("utf-8")
    code = " ".join(re.findall(r"(?s)```.*?```|`[^`]+`", text))
    paths = re.findall(r"(?<![\w./=:$-])[\w.-]+/[\w./-]*", code)
    return {path for path in paths if not re.search("[A-Z]{3}", path)}


@pytest.mark.parametrize(
    "page", [ROOT / "CONTRIBUTING.md", DOCS / "benchmarks.md"], ids=lambda page: page.name
)
def test_every_path_that_a_developer_is_given_exists(page):
    """A path is relative to the repository or to the `sayso` package."""
    paths = named_paths(page)
    assert paths
    roots = (ROOT, ROOT / "app/sayso")
    assert {path for path in paths if not any((root / path).exists() for root in roots)} == set()
