"""Learning the contracts of an ordinary REST service."""

import asyncio
import copy
from itertools import count
from typing import Literal

import pytest
from fastapi import HTTPException
from pydantic import BaseModel

from sayso.authoring.drill.drill import drill
from sayso.authoring.learn.report import LearnError

pytestmark = pytest.mark.anyio

PLAN = """
note = api.create_note(title="Buy milk", body="Two litres", tags=["home"], kind="task")
api.edit_note(id=note.id, title="Buy oat milk", body="One litre", done=True)
check(api.get_note(id=note.id).title == "Buy oat milk")
api.delete_note(id=note.id)
"""


class NewNote(BaseModel):
    title: str
    body: str | None = None
    tags: list[str] = []
    kind: Literal["task", "idea"] = "idea"
    password: str | None = None


class NoteEdit(BaseModel):
    title: str | None = None
    body: str | None = None
    done: bool = False
    kind: Literal["task", "idea"] | None = None


class Note(BaseModel):
    id: int
    title: str | None
    body: str | None
    tags: list[str]
    kind: str
    done: bool = False


OLD = {"id": 1, "title": "Buy milk", "body": None, "tags": [], "kind": "idea", "done": False}


@pytest.fixture
async def notes(app, serve):
    state, ids = {"notes": {1: dict(OLD)}}, count(2)

    @app.get("/notes")
    async def list_notes(limit: int = 3) -> list[Note]:
        return list(state["notes"].values())[:limit]

    @app.get("/notes/{id}")
    async def get_note(id: int) -> Note:
        if id not in state["notes"]:
            raise HTTPException(404)
        return state["notes"][id]

    @app.post("/notes", status_code=201)
    async def create_note(new: NewNote) -> Note:
        note = Note(id=next(ids), **new.model_dump()).model_dump()
        return state["notes"].setdefault(note["id"], note)

    @app.patch("/notes/{id}")
    async def edit_note(id: int, edit: NoteEdit) -> Note:
        (await get_note(id)).update(edit.model_dump(exclude_unset=True))
        return await get_note(id)

    @app.delete("/notes/{id}", status_code=204)
    async def delete_note(id: int) -> None:
        del state["notes"][(await get_note(id))["id"]]

    return await serve(state)


async def test_a_plain_draft_becomes_contracts_that_hold_for_other_calls(notes):
    steps = []
    learned = await notes.learn(PLAN, progress=lambda *step: steps.append(step))
    assert learned.keys() == {"create_note", "edit_note", "delete_note"}
    assert notes.state == {"notes": {1: OLD}}
    assert not (notes.report.left_behind or notes.report.problems)
    assert all(each.evidence.trials >= 2 and each.evidence.faults for each in notes.report.learned)
    assert [done for done, _, _ in steps] == sorted(done for done, _, _ in steps)
    assert learned["create_note"]["after"] == "attempt(api.get_note(id=result.id))"
    assert learned["create_note"]["unchecked"] == ["password"]
    assert learned["edit_note"]["unchecked"] == ["done", "kind"]
    assert learned["edit_note"]["settle"] == 2 and "lock" in learned["edit_note"]
    async with notes.runs() as runs:
        await runs.verifies('create_note(title="Only a title")', undoes=True)
        await runs.verifies('create_note(title="é \\"x\\"", body=None, tags=["a", "b"])')
        await runs.verifies('edit_note(id=1, body="Was null")', undoes=True)
        await runs.verifies('edit_note(id=1, done=True, body="Text")')
        await runs.verifies("edit_note(id=1, body=None)")
        assert await runs.dropped('edit_note(id=1, kind="task")') == "UNKNOWN"
        assert await runs.write('edit_note(id=1, title="New", kind="task")') == "VERIFIED_SUCCESS"
        assert not runs.last.effects[0].undoable  # It could not put `kind` back.
        await runs.verifies("delete_note(id=1)")


@pytest.mark.slow
async def test_the_real_drill_misses_nothing_either(notes):
    await notes.learn(PLAN)
    async with notes.runs(settle=0.3):
        notes.state["notes"].clear()  # The drill's wrong ids would reach the old note.
    report = await drill(notes.path, PLAN)
    assert report.counts["missed"] == 0 and report.counts["caught"] > 20


async def test_an_undo_outside_the_plans_is_learned_too(notes):
    learned = await notes.learn('api.create_note(title="Buy milk")')
    assert learned.keys() == {"create_note", "delete_note"}
    assert notes.why == {"edit_note": "No example plan calls it. Add a call of it to a plan."}
    assert notes.state == {"notes": {1: OLD}}


async def test_a_failing_step_costs_only_what_needs_it(notes):
    plan = """
gone = api.edit_note(id=999, title="Nothing")
api.edit_note(id=gone.id, title="Never")
api.no_such_tool()
api.create_note(title="Buy milk")
"""
    assert "create_note" in await notes.learn(plan)
    assert "example.plan, line 2" in notes.why["edit_note"] and "404" in notes.why["edit_note"]
    assert [each.partition(":")[0] for each in notes.report.problems] == [
        "example.plan, line 2",
        "example.plan, line 4",
    ]


async def test_an_edit_of_an_old_record_is_put_back(notes):
    assert "undo" in (await notes.learn('api.edit_note(id=1, title="Buy tea")'))["edit_note"]
    assert notes.state == {"notes": {1: OLD}} and not notes.report.left_behind


async def test_what_cannot_be_taken_back_is_reported(notes):
    del notes.tools["delete_note"]
    await notes.learn('api.create_note(title="Buy milk")')
    assert notes.report.left_behind == {"api.create_note": len(notes.state["notes"]) - 1}
    assert notes.report.learned[0].notes[0].startswith("No undo")


@pytest.mark.parametrize(
    ("ensure", "why"),
    [
        ("after.title == args.title and after.body == args.body", None),
        ("after.title == args.title", "passes with a changed body"),
        ("after.title == args.body", "did not hold"),
        ("result.title == args.title", "turned from false to true in only 0"),
    ],
)
async def test_the_users_own_ensure_is_proved_or_refused_but_never_replaced(notes, ensure, why):
    own = {"after": "api.get_note(id=args.id)", "ensure": f"after.id > 0 and {ensure}"}
    notes.tools["edit_note"] |= own
    learned = await notes.learn(
        'api.edit_note(id=api.list_notes()[0].id, title="Buy tea", body="Green tea")'
    )
    assert why in notes.why["edit_note"] if why else learned["edit_note"]["settle"] == 2


async def test_the_users_own_after_gets_an_ensure(notes):
    notes.tools["edit_note"]["after"] = "api.get_note(id=args.id)"
    await notes.learn(PLAN)
    async with notes.runs() as runs:
        await runs.verifies('edit_note(id=1, title="Other")', undoes=True)


@pytest.mark.parametrize(
    ("plan", "message"), [("x = (", "example.plan, line 1"), ("api.list_notes()", "no write")]
)
async def test_a_useless_plan_is_refused_before_any_write(notes, plan, message):
    with pytest.raises(LearnError, match=message):
        await notes.learn(plan)


async def test_once_stopped_it_makes_no_more_of_the_plans_writes(notes):
    stop, states = asyncio.Event(), []

    def progress(done, total, tool):
        if tool == "api.edit_note":
            stop.set()
        states.append(copy.deepcopy(notes.state))

    await notes.learn(PLAN, progress=progress, stop=stop)
    assert len(states) == 2 and "stopped" in notes.why["delete_note"]
    assert notes.report.left_behind == {"api.create_note": 1}
