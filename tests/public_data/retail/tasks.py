"""tau2-bench's retail tasks and recordings, as calls and as plans."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mcp.server.mcpserver.exceptions import ToolError

from examples.retail.retail_server.desk import Desk
from examples.retail.retail_server.records import Database
from examples.retail.retail_server.server import tools
from tests.public_data.jsonl import Json, read_jsonl


@dataclass(frozen=True)
class RetailCall:
    name: str
    args: Json

    @property
    def is_write(self) -> bool:
        """Follows the benchmark, in which a transfer is a read because it changes no record."""
        return self.name.startswith(("cancel_", "exchange_", "modify_", "return_"))

    def but(self, **changes: Any) -> "RetailCall":
        return RetailCall(self.name, self.args | changes)

    def on(self, db: Database) -> Database | None:
        """The database after this call is made directly, or None if the server refuses it."""
        desk = Desk(db)
        with suppress(ToolError):
            tools(desk)[self.name](**self.args)
            return desk.db
        return None

    def unbound(self, customer: str) -> Json:
        """The arguments without the customer's own id, which Sayso binds."""
        return {k: v for k, v in self.args.items() if (k, v) != ("user_id", customer)}

    def line(self, customer: str, db: Database) -> str:
        """The call as plan text."""
        given = (f"{k}={v!r}" for k, v in self.unbound(customer).items())
        text = f"retail.{self.name}({', '.join(given)})"
        return text if self.is_write or self.on(db) else f"attempt({text})"


@dataclass(frozen=True)
class RetailTask:
    id: str
    customer: str
    intent: str
    calls: list[RetailCall]
    """The benchmark's reference solution."""
    recording: list[Json]
    solved: bool


@dataclass(frozen=True)
class ReferenceWrite:
    """A reference write, and the database just before it."""

    task: RetailTask
    call: RetailCall
    db: Database


def load_tasks(folder: Path, db: Database) -> list[RetailTask]:
    recordings = {each["task_id"]: each for each in read_jsonl(folder / "trajectories.jsonl")}
    tasks = []
    for task in json.loads((folder / "tasks.json").read_bytes()):
        scenario, recording = task["user_scenario"]["instructions"], recordings[task["id"]]
        calls = [
            RetailCall(a["name"], a["arguments"]) for a in task["evaluation_criteria"]["actions"]
        ]
        owners = (
            db.orders[c.args["order_id"]] for c in calls if c.args.get("order_id") in db.orders
        )
        named = (e["result"] for e in recording["events"] if e.get("result") in db.users)
        tasks.append(
            RetailTask(
                id=task["id"],
                customer=next((order.user_id for order in owners), None) or next(named),
                intent=f"{scenario['known_info']}\n{scenario['reason_for_call']}",
                calls=calls,
                recording=recording["events"],
                solved=recording["reward"] == 1,
            )
        )
    return tasks


def writes_of(task: RetailTask, db: Database) -> Iterator[ReferenceWrite]:
    for call in task.calls:
        if call.is_write:
            yield ReferenceWrite(task, call, db)
            db = call.on(db) or db


def with_look_ups(task: RetailTask, db: Database) -> list[RetailCall]:
    """The reference, with the reads that yield each write's ids wherever it leaves them out."""
    calls: list[RetailCall] = []
    for call in task.calls:
        for read in look_ups(call, task.customer, db) if call.is_write else ():
            calls += [] if read in calls else [read]
        calls.append(call)
    return calls


def look_ups(write: RetailCall, customer: str, db: Database) -> Iterator[RetailCall]:
    yield RetailCall("get_user_details", {"user_id": customer})
    if "item_ids" in write.args:
        yield RetailCall("get_order_details", {"order_id": write.args["order_id"]})
    if "new_item_ids" in write.args:
        for line in db.orders[write.args["order_id"]].items:
            if line.item_id in write.args["item_ids"]:
                yield RetailCall("get_product_details", {"product_id": line.product_id})


def plan_of(calls: Iterable[RetailCall], customer: str, db: Database) -> str:
    return "\n".join([*(call.line(customer, db) for call in calls), 'answer("Done.")'])


def spelt_out(call: RetailCall) -> str:
    """An intent in which the customer gives every value, so that `grounded` has no objection."""
    return f"Please {call.name.replace('_', ' ')}: {json.dumps(call.args)}"
