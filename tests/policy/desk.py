"""The tools and contracts of an imaginary order desk, for testing the rules. Nothing is called."""

from sayso.contracts.configuration import Configuration
from sayso.contracts.messages import ToolDefinition
from sayso.contracts.roles import User
from sayso.contracts.rulebook import Rulebook
from sayso.language.values import Origin, Value, lift
from sayso.policy.context import CallContext, PolicyContext
from sayso.policy.gates import Gates
from sayso.policy.past_calls import PastCall, searchable
from tests.support.plans import TEXT, WHOLE, fields, list_of

UNTRUSTED, PERSONAL = Origin(untrusted=True), Origin(personal=True)
ORDER = fields(id=TEXT, cents=WHOLE, note=TEXT, email=TEXT)
READ = {"effect": "read"}
SOUND_WRITE = {
    "effect": "write",
    "after": "desk.orders()",
    "ensure": "len(after.orders) > 0",
    "undo": "desk.restore()",
}
ROLES = {
    "viewer": ["desk:read"],
    "clerk": ["desk:read", "desk:write"],
    "writer": ["desk:write"],
    "admin": ["*"],
}


def _tool(name, returns=None, required=(), **parameters):
    schema = fields(**parameters) | {"required": list(required)}
    return ToolDefinition(name=name, input_schema=schema, output_schema=returns)


DEFINITIONS = {
    "desk": [
        _tool("orders", fields(orders=list_of(ORDER)), query=TEXT),
        _tool("order", ORDER, ["order_id"], order_id=TEXT),
        _tool(
            "refund",
            ORDER,
            ["order_id"],
            order_id=TEXT,
            cents=WHOLE | {"minimum": 1},
            note=TEXT,
            owner=TEXT,
            reference=TEXT,
            items=list_of(TEXT),
            address=fields(city=TEXT),
            method={"enum": ["card", "voucher"], "default": "card"},
        ),
        _tool("cancel", order_id=TEXT, method={"type": "string", "default": "card"}),
        _tool("restore"),
        _tool("send-note", None, ["from"], **{"from": TEXT, "reply-to": TEXT}),
    ],
    "archive": [_tool("orders", fields(orders=list_of(ORDER)))],
}
CONTRACTS = {
    "orders": READ | {"untrusted": ["note"], "personal": ["email"]},
    "order": READ | {"untrusted": ["note"], "personal": ["email"]},
    "refund": SOUND_WRITE,
    "cancel": SOUND_WRITE,
    "restore": {"effect": "write"},
    "send-note": SOUND_WRITE,
}


class OrderDesk:
    """Builds a rulebook. Each keyword that names a tool adds keys to that tool's contract."""

    def __init__(self, role="admin", user_words=(), **changes):
        changes = {name.replace("_", "-"): keys for name, keys in changes.items()}
        tools = {n: CONTRACTS.get(n, {}) | changes.get(n, {}) for n in CONTRACTS | changes}
        agents = {
            "desk": {"trusted": True, "tools": tools},
            "archive": {"tools": {"orders": READ}},
        }
        definitions = {agent: {d.name: d for d in each} for agent, each in DEFINITIONS.items()}
        self.rulebook = Rulebook.of(Configuration(agents=agents, roles=ROLES), definitions)
        user = User(id="u1", roles=(role,))
        self.policy = PolicyContext(self.rulebook, user, "2026-03-01", tuple(user_words))

    def verify(
        self, plan, success=None, *, given=(), past_calls=(), down=(), tool_calls=50, **options
    ):
        gates = Gates(
            self.policy, self.policy.names | dict(given), past_calls, down, tool_calls, **options
        )
        return gates.verify(plan, success)

    def call_context(self, tool, args, *past_calls, **options):
        values = {name: v if isinstance(v, Value) else lift(v) for name, v in args.items()}
        tool = self.rulebook.tools[f"desk.{tool}"]
        return CallContext(
            self.policy, tool, values, "s7", 3, earlier=lambda _: past_calls, **options
        )


def called(tool, result=None, state="done", **args):
    return PastCall(tool=f"desk.{tool}", state=state, args=args, text=searchable(result))


def codes(diagnostics):
    return [found.code for found in diagnostics]


def codes_and_lines(report):
    return [(found.code, found.line) for found in report.diagnostics]
