"""Learning the contracts of MCP servers, whose results are mostly text."""

import json
from itertools import count

import pytest
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from sayso.authoring.draft.draft import Draft, draft
from sayso.authoring.draft.selection import Selection
from sayso.authoring.draft.sources import Source
from tests.support import reference_servers
from tests.support.learner import Learner, mcp_learner

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("missing", ["error", "text"])
async def test_json_and_ids_inside_text(tmp_path, monkeypatch, missing):
    server, ids, opened = MCPServer("tasks"), count(2), []
    state = {"tasks": {1: {"id": 1, "title": "Old", "status": "open"}}}

    @server.tool()
    async def get_task(task_id: int) -> str:
        if task_id in state["tasks"]:
            return json.dumps(state["tasks"][task_id])
        if missing == "error":
            raise ToolError("No such task.")
        return "No such task."

    @server.tool()
    async def open_task(task_id: int) -> str:
        opened.append(task_id)
        return await get_task(task_id)

    @server.tool()
    async def create_task(title: str) -> str:
        id = next(ids)
        state["tasks"][id] = {"id": id, "title": title, "status": "open"}
        return f"Created task {id}."

    @server.tool()
    async def update_task(task_id: int, title: str | None = None, status: str | None = None) -> str:
        if status not in (None, "open", "done"):
            raise ToolError("Unknown value.")
        given = {"title": title, "status": status}
        state["tasks"][task_id] |= {key: value for key, value in given.items() if value}
        return "Updated."

    @server.tool()
    async def delete_task(task_id: int) -> str:
        del state["tasks"][task_id]
        return "Deleted."

    service = await mcp_learner(server, state, tmp_path, monkeypatch)
    await service.learn("""
made = api.create_task(title="Water the plants")
api.update_task(task_id=int(match(r"\\d+", made.result)[0]), title="Feed the cat", status="done")
""")
    assert list(state["tasks"]) == [1] and not opened  # A doubtful tool is a write.
    async with service.runs() as runs:
        await runs.verifies('create_task(title="Another")', undoes=True)
        await runs.verifies('update_task(task_id=1, status="done")', undoes=True)
        await runs.verifies('update_task(task_id=1, title="New")', undoes=True)
        await runs.verifies("delete_task(task_id=1)")


MEMORY_PLAN = """
api.create_entities(entities=[
    {"name": "Website", "entityType": "project", "observations": ["needs a logo"]},
    {"name": "Shop", "entityType": "project", "observations": []},
])
api.add_observations(observations=[{"entityName": "Website", "contents": ["is slow"]}])
api.delete_observations(deletions=[{"entityName": "Website", "observations": ["is slow"]}])
link = {"from": "Website", "to": "Shop", "relationType": "links to"}
api.create_relations(relations=[link])
api.delete_relations(relations=[link])
api.delete_entities(entityNames=["Website", "Shop"])
"""


class FileState(dict):
    """The memory server's file, as the state that `Learner` copies and puts back."""

    def __init__(self, file):
        self.file = file

    def __deepcopy__(self, memo):
        return {"text": self.file.read_text() if self.file.exists() else ""}

    def __eq__(self, other):
        return self.__deepcopy__({}) == other

    __hash__ = None

    def update(self, earlier):
        self.file.write_text(earlier["text"])


@pytest.mark.system
async def test_every_write_of_the_reference_memory_server(tmp_path):
    file, program = tmp_path / "memory.jsonl", reference_servers.memory() / ".bin/mcp-server-memory"
    source = Source("api", command=(str(program),), env={"MEMORY_FILE_PATH": str(file)})
    service = Learner(tmp_path / "sayso.yaml", FileState(file), (await draft([source], 60)).text())
    learned = await service.learn(MEMORY_PLAN)
    assert len(learned) == 6 and not any("unchecked" in each for each in learned.values())
    assert not file.read_text().strip() and not service.report.left_behind

    def entities(*names):
        return [{"name": name, "entityType": "t", "observations": ["one"]} for name in names]

    relation = [{"from": "A", "to": "B", "relationType": "knows"}]
    facts = [{"entityName": "A", "contents": ["two", "three"]}]
    async with service.runs() as runs:
        await runs.verifies(f"create_entities(entities={entities('A', 'B')})")
        await runs.verifies(f"create_entities(entities={entities('C')})", undoes=True)
        await runs.verifies(f"add_observations(observations={facts})", undoes=True)
        await runs.verifies(f"create_relations(relations={relation})", undoes=True)
        await runs.write(f"create_entities(entities={entities('A', 'D')})")
        await runs.undo()  # The server skipped A, which must stay.
        deletions = [{"entityName": "A", "observations": ["one"]}]
        await runs.verifies(f"delete_observations({deletions=})")
        await runs.write(f"create_relations(relations={relation})")
        await runs.verifies(f"delete_relations(relations={relation})")
        await runs.verifies('delete_entities(entityNames=["A", "no such entity"])')


@pytest.mark.system
async def test_a_delete_is_proved_though_what_it_names_first_stays(tmp_path):
    file, program = tmp_path / "memory.jsonl", reference_servers.memory() / ".bin/mcp-server-memory"
    source = Source("api", command=(str(program),), env={"MEMORY_FILE_PATH": str(file)})
    part = Draft(selection=Selection(patterns=["*_entities", "*_observations"]))  # With a read.
    text = (await draft([source], 60, part)).text()
    plan = """
api.create_entities(entities=[{"name": "Site", "entityType": "page", "observations": ["new"]}])
api.add_observations(observations=[{"entityName": "Site", "contents": ["is slow"]}])
api.delete_observations(deletions=[{"entityName": "Site", "observations": ["is slow"]}])
"""
    service = Learner(tmp_path / "sayso.yaml", FileState(file), text)
    assert "delete_observations" in await service.learn(plan)
