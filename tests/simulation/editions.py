"""The operator's contracts, in several editions that a restart can switch between.

Each edition states its terms twice: as contracts for the core, and as plain Python for the oracle.
"""

from dataclasses import dataclass, replace
from functools import cached_property

from sayso.contracts.configuration import Configuration
from sayso.contracts.messages import ToolDefinition
from sayso.contracts.rulebook import Rulebook
from tests.simulation import budgets

REQUESTER, MANAGER = None, "payments:approve"
TIMEOUT, WAIT_SECONDS = 0.5, 4

UNDO_OF = {"pay": "refund", "add": "take", "put": "restore"}
UNDOS = frozenset(UNDO_OF.values())
KEYED = frozenset({"pay", "refund", "post"})
IDEMPOTENT = frozenset({"put", "restore"})


def _object(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


_TEXT, _NUMBER = {"type": "string"}, {"type": "integer"}
_RECEIPT = _object(id=_TEXT, n=_NUMBER)
_ENTRIES = {"type": "array", "items": _object(id=_TEXT, n=_NUMBER, tag=_TEXT, ref=_TEXT)}
_READS = {
    "ledger": (_object(), _object(entries=_ENTRIES)),
    "entry": (_object(id=_TEXT), _object(exists={"type": "boolean"})),
    "stock": (_object(), _object(sizes={"type": "array", "items": _NUMBER})),
    **dict.fromkeys(("counter", "dial", "price", "old_price"), (_object(), _object(value=_NUMBER))),
}
_KEYED = {
    "after": "w.ledger()",
    "ensure": "any(each.ref == call.key and each.n == args.n for each in after.entries)",
}
_COUNTED = {"before": "w.counter()", "after": "w.counter()", "lock": '"counter"'}
_DIALLED = {
    "before": "w.dial()",
    "after": "w.dial()",
    "ensure": "after.value == args.n",
    "lock": '"dial"',
    "idempotent": True,
}
_WRITES = {
    "pay": {
        **_KEYED,
        "before": "w.price()",
        "require": {"the price is fair": "before.value * args.n < 40"},
        "expect": {"the amount came back": "result.n == args.n"},
        "find": "next((each for each in after.entries if each.ref == call.key), None)",
        "undo": "w.refund(tag=args.tag, n=result.n, of=call.key)",
    },
    "refund": _KEYED,
    "post": {**_KEYED, "settle": None},
    "file": {"after": "w.ledger()", "ensure": "any(e.tag == args.tag for e in after.entries)"},
    "book": {"after": "w.entry(id=result.id)", "ensure": "after.exists"},
    "notify": {"settle": None},
    "add": {
        **_COUNTED,
        "ensure": "after.value == before.value + args.n",
        "undo": "w.take(tag=args.tag, n=args.n, of=call.key)",
    },
    "take": {**_COUNTED, "ensure": "after.value == before.value - args.n"},
    "put": {**_DIALLED, "undo": "w.restore(tag=args.tag, n=before.value, of=call.key)"},
    "restore": _DIALLED,
}
WRITES = frozenset(_WRITES)


@dataclass(frozen=True)
class Edition:
    name: str
    asks: frozenset[str]
    """The tools that need the requester's yes."""
    large: int
    """A payment of this much needs a manager's too."""
    settle: float = 0.15
    wording: str = "Do"
    forbids: str | None = None
    has_budget: bool = False

    @property
    def over(self):
        """Who may let a write go over the budget. In the other editions nobody may."""
        return MANAGER if "pay" in self.asks else None

    def approvers(self, tool, args):
        needed = [REQUESTER] if tool in self.asks else []
        return [*needed, MANAGER] if tool == "pay" and args["n"] >= self.large else needed

    def summary(self, tool, args, price):
        text = f"{self.wording} {tool} {args['n']}"
        return f"{text} at {price}" if tool == "pay" else text

    @cached_property
    def configuration(self):
        contracts = {name: {"effect": "read"} for name in _READS}
        contracts["price"]["fallback"] = "w.old_price()"
        contracts |= {name: self._contract(name) for name in _WRITES}
        allowed = [f"w:{name}" for name in ("read", *_WRITES) if name != self.forbids]
        return Configuration.model_validate(
            {
                "agents": {"w": {"python": "world:server", "trusted": True, "tools": contracts}},
                "roles": {"customer": allowed, "manager": [*allowed, MANAGER]},
                "limits": {"seconds": 3600, "wait_seconds": WAIT_SECONDS},
                "budgets": budgets.configuration(self.over) if self.has_budget else {},
            }
        )

    @cached_property
    def rulebook(self):
        definitions = {name: _definition(name) for name in (*_READS, *_WRITES)}
        return Rulebook.of(self.configuration, {"w": definitions})

    def _contract(self, tool):
        approval = [{}] if tool in self.asks else []
        if tool == "pay":
            approval.append({"when": f"args.n >= {self.large}", "by": MANAGER})
        return {
            "effect": "write",
            "permission": f"w:{tool}",
            "bind": {"ref": "call.key"},
            "settle": self.settle,
            "timeout": TIMEOUT,
            "summary": f'f"{self.summary(tool, {"n": "{args.n}"}, "{before.value}")}"',
            "approval": approval,
            **_WRITES[tool],
        }


def _definition(tool):
    undone = {"of": _TEXT} if tool in UNDOS else {}
    takes, gives = _READS.get(tool) or (
        _object(tag=_TEXT, n=_NUMBER, ref=_TEXT, **undone),
        _RECEIPT,
    )
    if tool in WRITES:  # A write may name the id that an earlier one returned.
        takes["properties"]["on"] = _TEXT
    return ToolDefinition(name=tool, input_schema=takes, output_schema=gives)


EDITIONS = (
    Edition("usual", frozenset({"pay", "notify"}), large=4),
    Edition("easy", frozenset(), large=5, settle=0.05),
    Edition("wary", frozenset({"pay", "refund", "add", "put", "book"}), large=3, wording="Please"),
    Edition("no payments", frozenset({"notify"}), large=4, settle=0.3, forbids="pay"),
)
BUDGETED = tuple(replace(edition, has_budget=True) for edition in EDITIONS)
RULEBOOKS = {edition.rulebook.digest: edition.rulebook for edition in (*EDITIONS, *BUDGETED)}
