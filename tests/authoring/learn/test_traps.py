"""Ways in which real services mislead an experiment."""

import asyncio
import copy
import re
from datetime import UTC, datetime
from itertools import count
from typing import Annotated

import pytest
from fastapi import Body, HTTPException, Response

pytestmark = pytest.mark.anyio


def found(table, key, status=404):
    if key not in table:
        raise HTTPException(status)
    return table[key]


async def test_ids_that_all_start_at_1_do_not_match_the_wrong_field(app, serve):
    state = {"boards": {}, "cards": {}}

    @app.post("/boards")
    async def create_board(name: str = Body(embed=True)):
        id = len(state["boards"]) + 1
        return state["boards"].setdefault(id, {"id": id, "name": name})

    @app.post("/boards/{board}/cards")
    async def create_card(board: int, title: str = Body(embed=True)):
        number = sum(key[0] == board for key in state["cards"]) + 1
        card = {"id": max([0, *(c["id"] for c in state["cards"].values())]) + 1, "title": title}
        return state["cards"].setdefault((board, number), card | {"number": number})

    @app.get("/boards/{board}/cards/{id}")
    async def get_card(board: int, id: int):
        return found(state["cards"], (board, id))

    @app.delete("/boards/{board}/cards/{id}")
    async def delete_card(board: int, id: int):
        found(state["cards"], (board, id))
        del state["cards"][board, id]

    service = await serve(state)
    plan = 'board = api.create_board(name="Work")\napi.create_card(board=board.id, title="First")'
    contract = (await service.learn(plan))["create_card"]
    assert "id=result.number" in contract["after"] and "id=result.number" in contract["undo"]
    async with service.runs() as runs:
        await runs.write('create_card(board=1, title="Kept")')
        await runs.verifies('create_card(board=2, title="Another")', undoes=True)


@pytest.mark.parametrize("tells", ["status", "list", "nothing"])
async def test_a_create_that_returns_an_existing_record_is_not_undone(app, serve, tells):
    state, ids = {"tags": {1: {"id": 1, "name": "old"}}}, count(2)

    @app.post("/tags")
    async def create_tag(response: Response, name: str = Body(embed=True)):
        if same := [tag for tag in state["tags"].values() if tag["name"] == name]:
            return same[0]
        response.status_code = 201 if tells == "status" else 200
        return state["tags"].setdefault(id := next(ids), {"id": id, "name": name})

    @app.get("/tags/{id}")
    async def get_tag(id: int):
        return found(state["tags"], id)

    @app.delete("/tags/{id}")
    async def delete_tag(id: int):
        return state["tags"].pop(found(state["tags"], id)["id"])

    if tells == "list":

        @app.get("/tags")
        async def list_tags():
            return list(state["tags"].values())

    service = await serve(state)
    contract = (await service.learn('api.create_tag(name="urgent")'))["create_tag"]
    assert ("undo" in contract) == (tells != "nothing")
    async with service.runs() as runs:
        await runs.verifies('create_tag(name="new")', undoes="undo" in contract)
        assert await runs.write('create_tag(name="old")') == "VERIFIED_SUCCESS"
        await runs.undo()
    assert 1 in state["tags"]


async def test_an_upsert_is_undone_by_a_delete_only_if_it_made_the_record(app, serve):
    state = {"pages": {"home": {"text": "Hello", "lang": "fr"}}}

    @app.put("/pages/{slug}")
    async def put_page(slug: str, text: str = Body(), lang: str = Body("en")):
        state["pages"][slug] = {"text": text, "lang": lang}

    @app.get("/pages/{slug}")
    async def get_page(slug: str):
        return {"data": found(state["pages"], slug)}

    @app.delete("/pages/{slug}")
    async def delete_page(slug: str):
        state["pages"].pop(slug, None)

    service = await serve(state)
    await service.learn('api.put_page(slug="home", text="Welcome")')
    assert state == {"pages": {"home": {"text": "Hello", "lang": "fr"}}}
    async with service.runs() as runs:
        await runs.verifies('put_page(slug="about", text="Us")', undoes=True)
        await runs.verifies('put_page(slug="home", text="Changed")', undoes=True)


@pytest.mark.parametrize("deleted", [404, 403, "flag", "time"])
async def test_a_delete_needs_a_before_that_found_the_record(app, serve, deleted):
    state, ids = {"files": {1: {"id": 1, "name": "old", "deleted": False}}}, count(2)
    mark = {"flag": {"deleted": True}, "time": {"deleted_at": "2030-01-01T00:00:00Z"}}.get(deleted)

    @app.post("/files", status_code=201)
    async def create_file(name: str = Body(embed=True)):
        return state["files"].setdefault(
            id := next(ids), {"id": id, "name": name, "deleted": False}
        )

    @app.get("/files/{id}")
    async def get_file(id: int):
        return found(state["files"], id, 403 if deleted == 403 else 404)

    @app.delete("/files/{id}", status_code=204)
    async def delete_file(id: int):
        if id in state["files"]:
            state["files"][id].update(mark) if mark else state["files"].pop(id)

    service = await serve(state)
    await service.learn('file = api.create_file(name="a.txt")\napi.delete_file(id=file.id)')
    async with service.runs() as runs:
        await runs.verifies("delete_file(id=1)")
        # The service acknowledges this one too, and the read is refused just as for a deleted file.
        assert await runs.write("delete_file(id=404)") != "VERIFIED_SUCCESS"


async def test_work_that_goes_on_after_a_202_is_waited_for_and_may_fail(app, serve):
    state, tasks = {"indexes": {}}, []

    @app.post("/indexes", status_code=202)
    async def create_index(uid: str = Body(embed=True)):
        tasks.append(task := {"uid": len(tasks), "status": "enqueued", "indexUid": uid})

        def work():
            task["status"] = "failed" if uid in ("bad", *state["indexes"]) else "succeeded"
            state["indexes"] |= {uid: {"uid": uid}} if task["status"] == "succeeded" else {}

        asyncio.get_running_loop().call_later(0.05, work)
        return {"taskUid": task["uid"], "status": "enqueued"}

    @app.get("/indexes/{uid}")
    async def get_index(uid: str):
        return found(state["indexes"], uid)

    @app.get("/tasks/{taskUid}")
    async def get_task(taskUid: int):
        return tasks[taskUid]

    service = await serve(state)
    contract = (await service.learn('api.create_index(uid="books")'))["create_index"]
    assert contract["after"].keys() == {"record", "job"} and contract["settle"] >= 2
    async with service.runs(settle=3600) as runs:  # Only `failed_when` can end the wait.
        assert await runs.write('create_index(uid="films")') == "VERIFIED_SUCCESS"
        assert await runs.write('create_index(uid="bad")') == "VERIFIED_FAILURE"


@pytest.mark.parametrize("by_id", [True, False])
async def test_absence_from_one_page_proves_nothing(app, serve, by_id):
    state, ids = {"items": {}}, count(1)

    @app.post("/items", status_code=201)
    async def create_item(name: str = Body(embed=True)):
        return state["items"].setdefault(id := next(ids), {"id": id, "name": name})

    @app.get("/items")
    async def list_items(page: int = 1):
        return {"results": list(state["items"].values())[5 * (page - 1) : 5 * page]}

    @app.delete("/items/{id}")
    async def delete_item(id: int):
        state["items"].pop(id, None)

    if by_id:

        @app.get("/items/{id}")
        async def get_item(id: int):
            return found(state["items"], id)

    service = await serve(state)
    await service.learn('item = api.create_item(name="pen")\napi.delete_item(id=item.id)')
    async with service.runs() as runs:
        await runs.verifies('create_item(name="first")')
        await runs.verifies(f"delete_item(id={max(state['items'])})")
        state["items"] |= {id: {"id": id, "name": "old"} for id in range(100, 108)}
        verdict = "VERIFIED_SUCCESS" if by_id else "UNKNOWN"
        assert await runs.write('create_item(name="on page two")') == verdict
        assert await runs.dropped("delete_item(id=107)") != "VERIFIED_SUCCESS"
        assert await runs.write("delete_item(id=107)") == verdict


async def test_normalised_values_are_compared_as_the_server_keeps_them(app, serve):
    state = {"events": []}

    @app.post("/events")
    async def create_event(
        title: str = Body(),
        email: str = Body(),
        colour: str = Body(),
        starts: str = Body(),
        slug: str = Body(),
        room: str = Body(),
        note: str = Body(),
    ):
        if room != "attic" or not re.fullmatch(r"\w+@example\.com", email, re.IGNORECASE):
            raise HTTPException(422, "No such room.")
        event = {"title": title.strip(), "email": email.lower(), "colour": colour[1:].lower()}
        event |= {
            "starts": datetime.fromisoformat(starts).astimezone(UTC),
            "slug": "-".join(slug.lower().split()),
        }
        state["events"].append(event | {"room": {"name": room}})
        return {"id": len(state["events"]) - 1}

    @app.get("/events/{id}")
    async def get_event(id: int):
        return found(dict(enumerate(state["events"])), id)

    def call(title, email, colour, starts):
        rest = 'slug="team day", room="attic", note="Dropped in silence"'
        return f"create_event({title=}, {email=}, {colour=}, {starts=}, {rest})"

    service = await serve(state)
    example = call("Team day", "kim@example.com", "#aabbcc", "2040-01-01T09:00:00Z")
    assert (await service.learn(f"api.{example}"))["create_event"]["unchecked"] == ["slug", "note"]
    service.tools["create_event"]["accepts_personal"] = ["email"]
    async with service.runs() as runs:
        await runs.verifies(call(" A ", "LEE@example.com", "#FF00AA", "2041-05-05T09:00:00-07:00"))


async def test_a_post_that_searches_and_a_get_that_counts_prove_nothing(app, serve):
    state = {"docs": {1: {"id": 1, "name": "plan", "views": 0}}}

    @app.post("/docs/lookup")
    async def lookup_doc(name: str = Body(embed=True)):
        return found({doc["name"]: doc for doc in state["docs"].values()}, name)

    @app.post("/docs", status_code=201)
    async def create_doc(name: str = Body(embed=True)):
        id = len(state["docs"]) + 1
        return state["docs"].setdefault(id, {"id": id, "name": name, "views": 0})

    @app.get("/docs/{id}")
    async def get_doc(id: int):
        return {"id": id, "name": found(state["docs"], id)["name"]}

    @app.get("/docs/{id}/content")
    async def get_doc_content(id: int):
        found(state["docs"], id)["views"] += 1
        return state["docs"][id]

    @app.delete("/docs/{id}")
    async def delete_doc(id: int):
        state["docs"].pop(id)

    service = await serve(state)
    learned = await service.learn('api.create_doc(name="notes")\napi.lookup_doc(name="plan")')
    assert "lookup_doc" not in learned and "effect: read" in service.why["lookup_doc"]
    assert "get_doc(" in learned["create_doc"]["after"] and 1 in state["docs"]
    assert "api.get_doc_content answered differently" in service.report.problems[0]


@pytest.mark.slow
async def test_flags_toggles_memberships_and_sums(app, serve):
    state, ids = {"teams": {1: {"name": "old", "balance": 7, "members": ["kim"]}}}, count(2)
    state["teams"][1] |= {"archived": False, "muted": True}

    @app.post("/teams", status_code=201)
    async def create_team(name: str = Body(embed=True)):
        new = {"name": name, "balance": 0, "members": [], "archived": False, "muted": False}
        state["teams"][id := next(ids)] = new
        return {"id": id}

    @app.get("/teams/{id}")
    async def get_team(id: int):
        return {k: v for k, v in found(state["teams"], id).items() if k != "members"}

    @app.post("/teams/{id}/archive")
    async def archive_team(id: int):
        state["teams"][id]["archived"] = True

    @app.post("/teams/{id}/unarchive")
    async def unarchive_team(id: int):
        state["teams"][id]["archived"] = False

    @app.post("/teams/{id}/mute")
    async def toggle_mute(id: int):
        state["teams"][id]["muted"] ^= True

    @app.post("/teams/{id}/deposit")
    async def deposit(id: int, amount: int = Body(embed=True)):
        state["teams"][id]["balance"] += amount

    @app.get("/teams/{id}/members/{user}", status_code=204)
    async def get_member(id: int, user: str):
        found(dict.fromkeys(found(state["teams"], id)["members"]), user)

    @app.put("/teams/{id}/members/{user}", status_code=204)
    async def add_member(id: int, user: str):
        found({"kim": 1, "lee": 2}, user)
        state["teams"][id]["members"] = sorted({user, *state["teams"][id]["members"]})

    @app.delete("/teams/{id}/members/{user}", status_code=204)
    async def remove_member(id: int, user: str):
        state["teams"][id]["members"].remove(user)

    service, old = await serve(state), copy.deepcopy(state["teams"][1])
    calls = "archive_team(", "toggle_mute(", "deposit(amount=5, ", 'add_member(user="kim", '
    plan = "".join(f"api.{call}id=team.id)\n" for call in calls)
    await service.learn(f'team = api.create_team(name="Crew")\n{plan}')
    assert state["teams"][1] == old
    async with service.runs() as runs:
        await runs.verifies("archive_team(id=1)", undoes=True)
        await runs.verifies("toggle_mute(id=1)", undoes=True)
        await runs.verifies("deposit(id=1, amount=7)")
        await runs.verifies('add_member(id=1, user="lee")', undoes=True)
        await runs.write('add_member(id=1, user="kim")')
        await runs.undo()
    assert state["teams"][1]["members"] == ["kim"]


@pytest.mark.slow
async def test_renames_nested_bodies_and_parts_that_only_their_parent_shows(app, serve):
    state = {"lists": {"old": {"name": "old", "owner": None, "rows": [{"text": "same"}]}}}

    @app.post("/lists", status_code=201)
    async def create_list(name: str = Body(embed=True)):
        found({False: 1}, name in state["lists"], 409)
        state["lists"][name] = {"name": name, "owner": None, "rows": []}

    @app.get("/lists/{key}")
    async def get_list(key: str):
        return found(state["lists"], key)

    @app.patch("/lists/{key}")
    async def edit_list(key: str, name: str = Body(None), owner_id: int = Body(None)):
        each = found(state["lists"], key)
        each |= {"name": name or key} | ({"owner": {"id": owner_id}} if owner_id else {})
        state["lists"][each["name"]] = state["lists"].pop(key)

    @app.post("/lists/{key}/rows", status_code=201)
    async def add_row(key: str, row: Annotated[dict[str, str], Body(embed=True)]):
        found(state["lists"], key)["rows"].append(row)

    @app.delete("/lists/{key}")
    async def delete_list(key: str):
        state["lists"].pop(found(state["lists"], key)["name"])

    service = await serve(state)
    await service.learn("""
api.create_list(name="chores")
api.add_row(key="chores", row={"text": "Sweep"})
api.edit_list(key="chores", owner_id=3)
api.edit_list(key="chores", name="jobs")
""")
    assert list(state["lists"]) == ["old"] and not service.report.left_behind
    async with service.runs() as runs:
        await runs.verifies('create_list(name="fresh")', undoes=True)
        await runs.verifies('add_row(key="old", row={"text": "same"})')
        await runs.verifies('edit_list(key="old", owner_id=4)')
        await runs.verifies('edit_list(key="old", name="new")', undoes=True)


async def test_a_servers_field_names_stay_data(app, serve, monkeypatch):
    monkeypatch.setenv("SECRET", "leaked")
    state, odd = {"value": "old"}, '${SECRET}"]) or api.set_motto(text="x") #\n'

    @app.put("/motto")
    async def set_motto(text: str = Body(embed=True)):
        state["value"] = text

    @app.get("/motto")
    async def get_motto():
        return {odd: state["value"]}

    service = await serve(state)
    await service.learn('api.set_motto(text="Be kind")')
    async with service.runs() as runs:
        await runs.verifies('set_motto(text="Be brief")', undoes=True)


async def test_an_undo_never_acts_in_another_place_than_its_write(app, serve):
    state = {"files": {("main", "old"): "Same"}}

    @app.post("/files/{name}", status_code=201)
    async def create_file(name: str, text: str = Body(embed=True), branch: str | None = None):
        found({False: 1}, (branch or "main", name) in state["files"], 409)
        state["files"][branch or "main", name] = text

    @app.get("/files/{name}")
    async def get_file(name: str, branch: str | None = None):
        return {"text": found(state["files"], (branch or "main", name))}

    @app.delete("/files/{name}")
    async def delete_file(name: str, branch: str | None = None):
        del state["files"][branch or "main", name]

    service = await serve(state)
    await service.learn('api.create_file(name="old", text="Hello")')
    async with service.runs() as runs:
        await runs.verifies('create_file(name="new", text="Text")', undoes=True)
        await runs.verifies('create_file(name="old", text="Same", branch="draft")')
        await runs.undo()
    assert ("main", "old") in state["files"]
