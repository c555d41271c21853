import json

import pytest

from sayso.agents.openapi import catalog, connection
from tests.support.recording_service import RecordingService, answer, document

pytestmark = pytest.mark.anyio

API = document({"/a": {"get": {}}, "/b": {"post": {}}})
KEY = {"X-Key": "a-key-of-some-length"}


async def checked(service):
    """Returns after a health check that began now."""
    assert await service.agents._supervisors["api"]._check_now(30)
    return service.agents.health()["api"]


async def test_health_checks_neither_call_a_tool_nor_fetch_the_document_again(service):
    service.files["/api.json"] = answer(200, API)
    settings = {"openapi": f"{service.url}/api.json", "headers": KEY}
    async with service.connected({}, {"get_a": "read"}, **settings):
        assert (await checked(service)).answering
        assert list(service.agents.definitions()["api"]) == ["get_a"]
    [fetch], [probe] = service.requests, service.probes
    assert ("x-key" in fetch.headers, "x-key" in probe.headers) == (True, False)


async def test_a_service_that_stops_is_down(service, monkeypatch):
    monkeypatch.setattr(connection, "PROBE_SECONDS", 0)
    async with service.connected(API, {"get_a": "read"}):
        service.server.close()
        health = await checked(service)
    assert not health.up
    assert health.error.startswith("cannot connect")


async def test_a_document_on_another_origin_gets_no_credentials(service, tmp_path, monkeypatch):
    monkeypatch.setattr(catalog, "REFETCH_SECONDS", 0)
    async with RecordingService(tmp_path).serving() as other:
        other.files["/api.json"] = answer(200, API)
        settings = {"openapi": f"{other.url}/api.json", "headers": KEY}
        async with service.connected({}, {"get_a": "read"}, **settings) as call:
            other.files["/api.json"] = answer(503)
            assert (await checked(service)).up  # The last document still serves.
            assert (await call("get_a")).kind == "ok"
    assert [each.headers.get("x-key") for each in other.requests] == [None, None]


async def test_a_changed_file_changes_the_tools_and_a_broken_one_says_where(service):
    async with service.connected(API, {"get_a": "read"}):
        pin = service.agents.definitions()["api"]["get_a"].pin
        moved = document({"/elsewhere": {"get": {"operationId": "get_a"}}})
        (service.folder / "api.json").write_text(json.dumps(moved))
        await checked(service)
        assert service.agents.definitions()["api"]["get_a"].pin != pin
        (service.folder / "api.json").write_text('{"openapi": ')
        assert (await checked(service)).error.startswith("api.json: line 1, column 13: ")
