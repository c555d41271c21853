"""A card that needs two people to go over a budget, and the budget on the Agents page."""

from playwright.sync_api import expect

from tests.support.accessibility import check_accessibility
from tests.support.budgets import OVER, limit_payments, paid, pay
from tests.support.chat_page import expect_outcome, playbooks, press, say

MARKUP = "<img src=x onerror=alert(1)>"


def test_two_managers_let_a_payment_go_over_a_budget(bank):
    limit_payments(bank.world, over=OVER | {"count": 2})
    playbooks(bank, {"pay payee_rent": pay(6000)})
    turn = say(bank.open(), "pay payee_rent")
    expect(turn).to_contain_text("0 of 2 approvals")

    first = bank.open("/inbox", "bo", "manager")
    budget = first.get_by_role("group", name="Budget payments")
    expect(budget).to_contain_text("5,000 left of 5,000 in 1 day")
    expect(budget).to_contain_text("This takes 6,000, and brings it 1,000 over.")
    first.get_by_role("textbox", name="Note").fill(MARKUP)
    press(first, "Approve")
    expect(first.get_by_role("article")).to_contain_text("The rest must come from other people")
    expect(turn).to_contain_text("1 of 2 approvals")
    first.reload()
    expect(first.get_by_text("Nothing waits for you")).to_be_visible()

    second = bank.open("/inbox", "cy", "manager")
    expect(second.get_by_role("article")).to_contain_text(f"“{MARKUP}”")
    check_accessibility(second, "two approvers")
    press(second, "Approve")
    expect_outcome(turn, "Verified")
    assert paid(bank.world) == 6000

    page = bank.open("/agents")
    expect(page.get_by_role("region", name="Budget payments")).to_contain_text("0 left of 5,000")
    check_accessibility(page, "budgets")
