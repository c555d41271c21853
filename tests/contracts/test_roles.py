import pytest

from sayso.contracts.roles import Permissions


@pytest.mark.parametrize(
    ("granted", "wanted", "allowed"),
    [
        ("bank:pay", "bank:pay", True),
        ("bank:pay", "bank:payroll", False),
        ("bank:write", "bank:read", False),
        ("bank:*", "bank:pay", True),
        ("bank:*", "banker:pay", False),
        ("bank:*", "runs:audit", False),
        ("*", "runs:audit", True),
        ("bank:pay", "bank:*", False),
        ("bank:p?y", "bank:pay", False),
    ],
)
def test_a_grant_matches_exactly_or_by_its_prefix_before_a_star(granted, wanted, allowed):
    assert Permissions.of(["role"], {"role": [granted]}).allow(wanted) is allowed


def test_roles_add_up_and_an_unknown_role_gives_nothing():
    permissions = Permissions.of(["a", "b", "*", "c:read"], {r: [f"{r}:read"] for r in "abc"})
    assert [permissions.allow(f"{agent}:read") for agent in "abc"] == [True, True, False]
