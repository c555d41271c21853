"""The task in LangGraph, with a checkpoint on disk before each step begins."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, TypedDict
from uuid import uuid4

from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import END, START, StateGraph
from mcp import Client
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool

from benchmarks.contenders import BenchmarkTask, bare_client, call


class State(TypedDict, total=False):
    number: int
    source: dict[str, Any]
    target: dict[str, Any]
    entry: dict[str, Any]
    verified: bool


def graph(client: Client) -> StateGraph:
    async def source(state: State) -> State:
        return {"source": await call(client, "account", number=state["number"])}

    async def target(state: State) -> State:
        return {"target": await call(client, "account", number=state["number"] + 1)}

    async def write(state: State) -> State:
        args = {"account_id": state["target"]["id"], "cents": state["source"]["cents"]}
        return {"entry": await call(client, "deposit", **args)}

    async def read_back(state: State) -> State:
        booked = await call(client, "entry", id=state["entry"]["id"])
        return {"verified": booked["cents"] == state["source"]["cents"]}

    builder = StateGraph(State)
    for node in (source, target, write, read_back):
        builder.add_node(node)
    builder.add_edge(START, "source").add_edge(START, "target")
    builder.add_edge(["source", "target"], "write")
    return builder.add_edge("write", "read_back").add_edge("read_back", END)


@asynccontextmanager
async def checkpoints(folder: Path, url: str | None) -> AsyncIterator[Any]:
    if url is None:
        async with AsyncSqliteSaver.from_conn_string(str(folder / "checkpoints.db")) as saver:
            await saver.setup()  # It chooses WAL, as Sayso does.
            await saver.conn.execute("PRAGMA synchronous = FULL")
            yield saver
        return
    options = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
    async with AsyncConnectionPool(url, max_size=20, kwargs=options, open=False) as pool:
        saver = AsyncPostgresSaver(pool)
        await saver.setup()
        yield saver


@asynccontextmanager
async def langgraph(folder: Path, url: str | None) -> AsyncIterator[BenchmarkTask]:
    async with bare_client() as client, checkpoints(folder, url) as saver:
        compiled = graph(client).compile(checkpointer=saver)

        async def task(number: int) -> None:
            thread = {"configurable": {"thread_id": uuid4().hex}}
            state = await compiled.ainvoke({"number": number}, thread, durability="sync")
            assert state["verified"]

        yield task
