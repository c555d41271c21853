from itertools import product

import pytest

from sayso.planning.playbooks.prune_branches import prune_branches

PLAN = """\
if a:
    log = [1,
           2]
    if b:
        log.append(3)
elif b:
    # A comment.
    log = [4]
elif len("é") > c:
    log = [5]
else:
    log = [6]
for i in [1]:
    if a:
        log.append(7)
if c: log.append(8)
if b:
    log.append(9)
else: log.append(10)
"""


def test_only_the_branches_taken_remain():
    plan = "x = 1\nif a:\n    pay()\n    if b:\n        tip()\nelse:\n    wait()\n"
    assert prune_branches(plan, {"a": "yes", "b": None}) == "x = 1\npay()\n"


@pytest.mark.parametrize("values", list(product([0, 1], repeat=3)))
def test_the_plan_means_what_it_meant(values):
    slots = dict(zip("abc", values, strict=True))
    whole, cut = dict(slots), dict(slots)
    exec(PLAN, whole)
    exec(prune_branches(PLAN, slots), cut)
    assert cut["log"] == whole["log"]


@pytest.mark.parametrize(
    "plan",
    [
        "a = 0\nif a:\n    pay()\n",
        'if a:\n    answer("""one\n    two""")\n',
        "if other:\n    pay()\n",
        "if a\n",
    ],
)
def test_what_cannot_safely_be_decided_is_left_alone(plan):
    assert prune_branches(plan, {"a": True}) == plan


def test_a_plan_is_empty_when_only_comments_remain():
    assert prune_branches("# Pay.\nif a:\n    pay()\n", {"a": None}) == ""
