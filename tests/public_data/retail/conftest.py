"""Runs tau2-bench's retail tasks through examples/retail.

No model is involved: the plans are the benchmark's reference calls, and the tests give every
approval. Without `--full`, the invalid writes, the faults and the gateway's tasks are a seeded
sample, and only the failed recordings' writes are run.
"""

from contextlib import AsyncExitStack

import pytest

from examples.retail.retail_server.desk import Desk
from examples.retail.retail_server.records import Database
from tests.public_data.retail.harness import open_harness
from tests.public_data.retail.tasks import load_tasks, writes_of

HARNESSES = 6


@pytest.fixture(scope="session")
def db(data):
    return Database.load(data / "tau2-retail/db.json")


@pytest.fixture(scope="session")
def tasks(data, db):
    return load_tasks(data / "tau2-retail", db)


@pytest.fixture(scope="session")
def writes(db, tasks):
    """The reference writes that the server accepts."""
    return [write for task in tasks for write in writes_of(task, db) if write.call.on(write.db)]


@pytest.fixture
async def harnesses(db):
    async with AsyncExitStack() as stack:
        yield [await stack.enter_async_context(open_harness(Desk(db))) for _ in range(HARNESSES)]
