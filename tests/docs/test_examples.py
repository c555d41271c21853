"""Every plan and configuration that the manual shows is one that Sayso accepts."""

from textwrap import indent

import pytest

from sayso.config.loader import load_configuration
from sayso.contracts.configuration import GIVEN_NAMES
from sayso.language.check.checker import check_plan
from sayso.language.check.types import Signature, from_schema
from sayso.language.syntax.parser import parse_plan
from sayso.language.values import unknown
from tests.support.docs import ROOT, blocks
from tests.support.receiver import SECRET

README = ROOT / "README.md"
SHOP = frozenset({"search", "cart", "offers"})
ANY_TOOL = Signature({}, frozenset(), from_schema(None), False)
BANK = "agents:\n  bank:\n    command: bank\n    tools:\n      account: {effect: read}\n"
"""The configuration into which the README's single contract is inserted."""
PAGES_WITH_PLANS = (README, "reference/plans.md", "guides/shop.md", "guides/bulk.md")
PAGES_WITH_CONFIGURATIONS = (
    README,
    "guides/approvals.md",
    "guides/contracts.md",
    "guides/gateway.md",
    "guides/mcp.md",
    "guides/notices.md",
    "reference/configuration.md",
    "personal-data.md",
    "security.md",
)


def examples(language, *pages):
    for page in pages:
        found = blocks(page, language)
        assert found, page
        for number, text in enumerate(found, 1):
            yield pytest.param(text, id=f"{getattr(page, 'name', page)}-{number}")


@pytest.mark.parametrize("text", [*examples("python", *PAGES_WITH_PLANS)])
def test_the_checker_refuses_only_the_lines_marked_as_refused(text):
    refused = [n for n, line in enumerate(text.splitlines(), 1) if "# refused" in line]
    given = dict.fromkeys((*GIVEN_NAMES, "now"), unknown())
    checked = check_plan(parse_plan(text, SHOP), lambda _: ANY_TOOL, (), given)
    assert [each.line for each in checked.diagnostics] == refused


@pytest.mark.parametrize("text", [*examples("yaml", *PAGES_WITH_CONFIGURATIONS)])
def test_a_configuration_loads(text, tmp_path):
    path = tmp_path / "sayso.yaml"
    if text.startswith("budgets:"):  # The README's, for the contract above it.
        text = f"{BANK}      pay: {{effect: write}}\n{text}"
    path.write_text(BANK + indent(text, " " * 6) if text.startswith("pay:") else text)
    keys = dict.fromkeys(("CRM_KEY", "CRM_SECRET", "ANTHROPIC_API_KEY"), "secret")
    keys |= {"HOOK_URL": "https://example.com", "HOOK_SECRET": SECRET, "SLACK_URL": "slack://A/B/C"}
    assert load_configuration(path, keys).model_fields_set
