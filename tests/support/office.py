"""An in-process MCP server with slow jobs, and a calendar that stores its times in UTC."""

from datetime import UTC, datetime

from mcp.server.mcpserver import MCPServer

from sayso.audit.archive import open_archive
from sayso.audit.replay import replay

server = MCPServer("office")
jobs, bookings, started = {}, {}, []

TOOLS = {
    "job": {"effect": "read"},
    "start_job": {
        "effect": "write",
        "approval": [],
        "after": "office.job(name=args.name)",
        "ensure": 'after.state == "done"',
        "failed_when": 'after.state == "failed"',
        "settle": 600,
    },
    "booking": {"effect": "read"},
    "book": {
        "effect": "write",
        "approval": [],
        "after": "office.booking(room=args.room)",
        "ensure": "after.start is not None and instant(after.start) == instant(args.start)",
        "settle": 0.1,
    },
}


@server.tool()
def start_job(name: str) -> dict:
    started.append(name)
    jobs.setdefault(name, "running")
    return {"accepted": True}


@server.tool()
def job(name: str) -> dict:
    return {"state": jobs.get(name)}


@server.tool()
def book(room: str, start: str) -> dict:
    bookings[room] = datetime.fromisoformat(start).astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return {"booked": True}


@server.tool()
def booking(room: str) -> dict:
    return {"start": bookings.get(room)}


def add_to(world, **changes):
    """Each keyword is a tool, with the keys to change in its contract."""
    tools = {name: contract | changes.get(name, {}) for name, contract in TOOLS.items()}
    agent = {"python": "tests.support.office:server", "trusted": True, "tools": tools}
    world.configuration["agents"] = {"office": agent}
    world.configuration["roles"]["customer"].append("office:*")
    for records in (jobs, bookings, started):
        records.clear()


async def replays_alike(world, run):
    """Whether `decide`, given only the run's journal, makes every choice again."""
    async with open_archive(world.settings) as archive:
        return replay(await archive.get(run["id"])).divergence is None
