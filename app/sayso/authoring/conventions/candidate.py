"""A call that may read a write back, or reverse it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from sayso.authoring.conventions.operation import ToolProfile
from sayso.contracts.tool import Tool

Relation = Literal[
    "record",  # A read of the very thing that was written.
    "list",  # A read of a list that should hold it.
    "parent",  # A read of the record that it is a part of.
    "related",  # Any other read that may show it.
    "delete",  # A write that removes what was made.
    "restore",  # The same write, with the earlier values.
    "recreate",  # A write that makes again what was removed.
    "reverse",  # A write with the opposite verb, as `unlock` is to `lock`.
]


@dataclass(frozen=True, slots=True)
class Candidate:
    operation: ToolProfile
    relation: Relation
    arguments: Mapping[str, tuple[str, ...]]
    """For each argument, by its name in a plan, the expressions that may give it, best first.

    They use `args` and `result`. An undo's may use `before`, meaning the result of the write's
    best read. There are none for a required argument that no convention explains.
    """

    @property
    def tool(self) -> Tool:
        return self.operation.tool

    @property
    def is_complete(self) -> bool:
        return all(self.arguments.values())

    def uses(self, variable: str) -> bool:
        """Whether the likeliest call needs `args`, `result` or `before`."""
        likeliest = (each[0] for each in self.arguments.values() if each)
        return any(re.match(rf"(str\(|\[x\.\w+ for x in )?{variable}\b", s) for s in likeliest)

    @property
    def call(self) -> str:
        """The likeliest call. An unexplained argument is `...`, which fails to load."""
        keywords = (f"{name}={(*each, '...')[0]}" for name, each in self.arguments.items())
        return f"{self.tool.name}({', '.join(keywords)})"
