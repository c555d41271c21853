"""Drafts of real services' documents."""

import json
import re

import pytest

from sayso.authoring.check.contract_check import check_contracts
from sayso.authoring.draft.draft import draft
from sayso.authoring.draft.sources import Source
from sayso.config.loader import load_configuration
from sayso.config.settings import Settings
from sayso.contracts.roles import User
from tests.support import rest_services
from tests.support.gateway import gateway
from tests.support.recording_service import RecordingService

pytestmark = [pytest.mark.system, pytest.mark.anyio, pytest.mark.timeout(600)]

CHANGING_GETS = {
    "mailpit": {"GetMessageParams"},
    "github": {"dependency-graph/generate-sbom-report"},
}
"""Model-labelled, from the documents' descriptions."""


@pytest.fixture(params=["gitea", "kinto", "mailpit", "github"])
async def service(request, tmp_path):
    """Its name, its address, and its document as a place and as data."""
    if request.param == "github":
        file = rest_services.github_document()
        async with RecordingService(tmp_path).serving() as stand_in:
            yield "github", stand_in.url, str(file), json.loads(file.read_bytes())
    else:
        with getattr(rest_services, request.param)() as real:
            content = rest_services.RestService(real.openapi, "").request("GET", "").json()
            yield request.param, real.url, real.openapi, content


def uncommented(text):
    """Takes up each suggestion that has an `ensure`."""
    entries = re.split(r"(?m)^(?= {6}\S)", text)
    return "".join(
        each if "# ensure:  #" in each else re.sub(r"(?m)^( {8})# (?=[a-z_]+:)", r"\1", each)
        for each in entries
    )


async def test_a_draft_is_safe_serves_and_suggests_read_backs(service, world):
    name, url, openapi, content = service
    text = (await draft([Source(name, url=url, openapi=openapi)], 60)).text()
    (path := world.folder / "draft.yaml").write_text(text, "utf-8")
    tools = load_configuration(path).agents[name].tools
    reads = {tool for tool, contract in tools.items() if contract.effect == "read"}
    gets = {item["get"]["operationId"] for item in content["paths"].values() if "get" in item}
    assert reads <= gets - CHANGING_GETS.get(name, set())
    assert len(reads) >= 0.9 * len(gets)
    assert not any(each.after or each.ensure or each.undo for each in tools.values())

    world.settings = Settings(data_dir=world.settings.data_dir, config=path)
    admin, listed, cursor = User(id="ann", roles=("admin",)), [], None
    async with world.serving("admin") as person, gateway(person, admin) as agent:
        while cursor or not listed:
            page = await agent.mcp.list_tools(cursor=cursor)
            listed, cursor = [*listed, *page.tools], page.next_cursor
    assert sum(not tool.name.startswith("sayso__") for tool in listed) == len(tools)

    path.write_text(uncommented(text), "utf-8")
    report = await check_contracts(path, 60)
    assert [each for each in report.findings if each.severity == "error"] == []
    suggested, verifiable = text.count("# after: "), sum(w.verifiable for w in report.writes)
    print(
        f"\n{name}: {len(report.writes)} writes, {suggested} with after, {verifiable} with ensure"
    )
    assert suggested >= verifiable >= 0.6 * len(report.writes)
