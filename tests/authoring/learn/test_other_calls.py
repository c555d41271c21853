"""A learned contract also meets values, arguments and records that its examples did not have."""

import asyncio
from decimal import Decimal
from itertools import count
from typing import Annotated

import pytest
from fastapi import Body, Header, HTTPException, Path, Query
from pydantic import AwareDatetime, BaseModel

from sayso.authoring.learn.trials import observer

pytestmark = pytest.mark.anyio


def found(table, key):
    if key not in table:
        raise HTTPException(404)
    return table[key]


class Change(BaseModel):
    code: str = ""
    total: str = ""
    due: AwareDatetime | None = None


async def test_trimmed_words_decimals_in_text_and_nulls_get_the_right_verdict(app, serve):
    state = {"bills": {}}

    @app.post("/bills", status_code=201)
    async def create_bill(code: str = Body(embed=True)):
        id = len(state["bills"]) + 1
        bill = {"id": id, "code": code.strip(), "total": "0.00", "due": None}
        return state["bills"].setdefault(id, bill)

    @app.get("/bills/{id}")
    async def get_bill(id: int):
        return found(state["bills"], id)

    @app.patch("/bills/{id}")
    async def edit_bill(id: int, change: Change):
        given = change.model_dump(mode="json", exclude_unset=True)
        given |= {"total": f"{Decimal(change.total):.2f}"} if change.total else {}
        found(state["bills"], id).update({k: v and v.strip() for k, v in given.items()})

    service = await serve(state)
    await service.learn(
        'bill = api.create_bill(code="first")\n'
        'api.edit_bill(id=bill.id, code="second", total="12.50", due="2030-01-05T09:00:00Z")'
    )
    async with service.runs() as runs:
        await runs.verifies('create_bill(code=" A1 ")')
        await runs.verifies('edit_bill(id=1, code=" B2 ", total="7.1")', undoes=True)
        await runs.verifies("edit_bill(id=1, due=None)", undoes=True)


async def test_an_untried_argument_neither_fails_a_write_nor_undoes_an_old_record(app, serve):
    old = {"id": 1, "title": "Old", "external_id": "x1", "space": None, "email": "a@example.com"}
    state, ids = {"pages": {1: old}}, count(2)

    @app.post("/pages", status_code=201)
    async def create_page(
        title: str = Body(),
        email: str = Body(),
        external_id: str | None = Body(None),
        space: str | None = Body(None),
        pinned: bool | None = Body(None),
        if_match: str | None = Header(None),
        fields: Annotated[str | None, Query(alias="_fields")] = None,
    ):
        id = 1 if external_id == "x1" else next(ids)
        state["pages"][id] = {"id": id, "title": title, "email": email, "space": space}
        return state["pages"][id]

    @app.get("/pages/{id}")
    async def get_page(id: int):
        return found({k: page for k, page in state["pages"].items() if not page["space"]}, id)

    @app.delete("/pages/{id}")
    async def delete_page(id: int):
        del state["pages"][id]

    service = await serve(state)
    learned = await service.learn('api.create_page(title="Hello", email="ann@example.com")')
    assert learned["create_page"]["unchecked"] == ["external_id", "space", "pinned"]
    async with service.runs() as runs:
        call = 'create_page(title="New", email="bo@example.com"{})'.format
        await runs.verifies(call(""), undoes=True)
        assert await runs.write(call(', space="team"')) == "UNKNOWN"
        assert await runs.dropped(call(", pinned=True")) == "UNKNOWN"
        assert await runs.write(call(", pinned=True")) == "VERIFIED_SUCCESS"
        assert await runs.write(call(', external_id="x1"')) == "VERIFIED_SUCCESS"
        await runs.undo()
    assert 1 in state["pages"]


@pytest.mark.parametrize("key", ["label", "id"])
async def test_an_upsert_in_a_list_is_not_undone_if_its_key_was_there(app, serve, key):
    state, ids = {"tags": {"old": {"id": "t0", "label": "old", "shade": "grey"}}}, count(1)

    @app.post("/tags")
    async def add_tag(label: str = Body(), shade: str = Body()):
        tag = state["tags"].setdefault(label, {"id": f"t{next(ids)}", "label": label})
        tag["shade"] = shade
        return tag

    @app.get("/tags")
    async def list_tags():
        return list(state["tags"].values())

    @app.delete(f"/tags/{{{key}}}")
    async def remove_tag(value: Annotated[str, Path(alias=key)]):
        state["tags"] = {name: tag for name, tag in state["tags"].items() if tag[key] != value}

    service = await serve(state)
    await service.learn('api.add_tag(label="urgent", shade="red")')
    async with service.runs() as runs:
        await runs.verifies('add_tag(label="new", shade="grey")', undoes=True)
        await runs.verifies('add_tag(label="old", shade="blue")')
        await runs.undo()
    assert "old" in state["tags"]


async def test_a_shortened_copy_of_a_text_is_not_compared_with_it(app, serve):
    state = {"mails": {}}

    @app.post("/mails", status_code=201)
    async def create_mail(subject: str = Body(), text: str = Body()):
        id = len(state["mails"]) + 1
        return state["mails"].setdefault(id, {"id": id, "subject": subject, "snippet": text[:60]})

    @app.get("/mails/{id}")
    async def get_mail(id: int):
        return found(state["mails"], id)

    service = await serve(state)
    learned = await service.learn('api.create_mail(subject="Hello", text="Some words")')
    assert learned["create_mail"]["unchecked"] == ["text"]
    async with service.runs() as runs:
        await runs.verifies(f'create_mail(subject="Long", text="{"word " * 20}")')


@pytest.mark.parametrize("ends", [True, False])
async def test_a_job_in_an_envelope_must_be_seen_to_end(app, serve, monkeypatch, ends):
    monkeypatch.setattr(observer, "JOB_SECONDS", 30 if ends else 0)
    state = {"jobs": {}}

    @app.post("/exports", status_code=202)
    async def start_export(title: str = Body(embed=True)):
        id = len(state["jobs"]) + 1
        job = state["jobs"][id] = {"id": id, "title": title, "status": "scheduled"}
        if ends:
            end = {"status": "failed" if title == "bad" else "done"}
            asyncio.get_running_loop().call_later(0.02, job.update, end)
        return {"status": "ok", "data": job}

    @app.get("/exports/{id}")
    async def get_export(id: int):
        return {"status": "ok", "data": found(state["jobs"], id)}

    service = await serve(state)
    assert bool(await service.learn('api.start_export(title="All orders")')) == ends
    if ends:
        async with service.runs(settle=30) as runs:
            assert await runs.write('start_export(title="good")') == "VERIFIED_SUCCESS"
            assert await runs.write('start_export(title="bad")') == "VERIFIED_FAILURE"


async def test_a_number_that_is_set_on_a_singleton(app, serve):
    state = {"account": {"balance_cents": 700, "limit_cents": 100}}

    @app.post("/limit")
    async def set_limit(cents: int = Body(embed=True)):
        state["account"]["limit_cents"] = cents

    @app.get("/account")
    async def account():
        return state["account"]

    service = await serve(state)
    await service.learn("api.set_limit(cents=700)")
    async with service.runs() as runs:
        await runs.verifies("set_limit(cents=700)", undoes=True)
