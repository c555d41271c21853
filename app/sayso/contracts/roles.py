"""Users, and the permissions that their roles grant."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from sayso.contracts.contract import Frozen

AUDIT = "runs:audit"


class User(Frozen):
    id: str
    roles: tuple[str, ...] = ()
    claims: dict[str, Any] = {}


@dataclass(frozen=True, slots=True)
class Permissions:
    granted: frozenset[str]
    prefixes: tuple[str, ...]
    """The permissions that end in `*`, without the star."""

    @classmethod
    def of(cls, names: Iterable[str], roles: Mapping[str, Iterable[str]]) -> "Permissions":
        return cls.granting(each for name in names for each in roles.get(name, ()))

    @classmethod
    def granting(cls, permissions: Iterable[str]) -> "Permissions":
        granted = frozenset(permissions)
        return cls(granted, tuple(each[:-1] for each in granted if each.endswith("*")))

    def allow(self, permission: str) -> bool:
        return permission in self.granted or permission.startswith(self.prefixes)
