"""An in-process MCP server with one tool, which runs any SQL and reports errors as text."""

import sqlite3

from mcp.server.mcpserver import MCPServer

server = MCPServer("db")
database = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
queries = []

_TYPED = {"wraps": "execute", "error_when": 'text.startswith("Database error")'}
TOOLS = {
    "get_name": _TYPED
    | {
        "effect": "read",
        "params": {"id": "int", "table": {"enum": ["pets", "gone"], "default": "pets"}},
        "send": {"query": 'f"SELECT name FROM {args.table} WHERE id = {args.id}"'},
        "parse": "literal(text)[0][0]",
    },
    "rename": _TYPED
    | {
        "effect": "write",
        "params": {"id": "int", "name": "str"},
        "send": {
            "query": "f\"UPDATE pets SET name = {sql(args.name, 'sqlite')} WHERE id = {args.id}\""
        },
        "before": "db.get_name(id=args.id)",
        "after": "db.get_name(id=args.id)",
        "ensure": "after == args.name",
        "undo": "db.rename(id=args.id, name=before)",
        "settle": 0.05,
        "approval": [],
    },
}


@server.tool(structured_output=False)
def execute(query: str) -> str:
    """Runs any SQL."""
    queries.append(query)
    try:
        return str(database.execute(query).fetchall())
    except sqlite3.Error as error:
        return f"Database error: {error}"


def names():
    return [name for (name,) in database.execute("SELECT name FROM pets ORDER BY id")]


def updates():
    return [query for query in queries if query.startswith("UPDATE")]


def add_to(world, **changes):
    """Each keyword is a tool, with the keys to change in its contract."""
    tools = {name: TOOLS.get(name, {}) | changes.get(name, {}) for name in TOOLS | changes}
    agent = {"python": "tests.support.database_server:server", "trusted": True, "tools": tools}
    world.configuration["agents"] = {"db": agent}
    world.configuration["roles"]["customer"].append("db:*")
    queries.clear()
    database.executescript("""
        DROP TABLE IF EXISTS pets;
        CREATE TABLE pets (id INTEGER PRIMARY KEY, name TEXT UNIQUE);
        INSERT INTO pets (name) VALUES ('Rex'), ('Spot');
    """)
