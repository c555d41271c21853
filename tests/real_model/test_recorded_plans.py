"""Checks that the planner's prompt teaches the language, by running a model's recorded replies.

The replies in recorded_plans.yaml are model-written, from the prompt alone. To try another model,
print the prompts with `-s -k prompts`, and put its replies in that file.
"""

import socket
from collections import Counter
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import pytest
import yaml

from sayso.config.settings import Settings
from sayso.contracts.roles import User
from sayso.core import events as e
from sayso.core.models.calls import MalformedReply, plan_in
from sayso.core.request import Request
from sayso.runtime.bootstrap import open_service
from sayso.runtime.service import Service
from sayso.views.schemas import RunView

pytestmark = [pytest.mark.slow, pytest.mark.anyio]

CASES = Path(__file__).with_name("recorded_plans.yaml")
MIN_SHARE_PASSING_AT_ONCE = 0.9


async def finish(service: Service, user: User, request: Request) -> RunView:
    run = await service.queries.wait(user, (await service.start(user, request)).id, 60)
    while run.waiting and run.waiting.by is None and run.waiting.kind == "approval":
        approval = e.Decided(digest=run.waiting.digest, action="approve", by=user.id)
        await service.decide(user, run.id, approval)
        run = await service.queries.wait(user, run.id, 60)
    return run


async def try_case(service: Service, user: User, case: dict[str, Any]) -> tuple[int, str]:
    """How many replies the gates refused, and how the first that they passed ended."""
    for refused, reply in enumerate(case["replies"]):
        try:
            request = Request(intent=case["intent"], plan=plan_in(reply), conversation_id="c")
        except MalformedReply as malformed:
            print(f"  {malformed}")
            continue
        verification = await service.verify(user, request)
        if verification.ok:
            return refused, str((await finish(service, user, request)).outcome)
        for found in verification.diagnostics:
            if found.severity == "error":
                print(f"  Line {found.line}, {found.code}: {found.message} {found.hint}")
    return len(case["replies"]), "refused"


@pytest.fixture
async def service(tmp_path, monkeypatch):
    """The shop, with a model that refuses connections: the gates must see that one is set."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("SAYSO_DATA_DIR", str(tmp_path))
        monkeypatch.setenv("SAYSO_MODEL", "openai:none")
        monkeypatch.setenv("SAYSO_MODEL_URL", f"http://127.0.0.1:{closed.getsockname()[1]}/v1")
        async with open_service(Settings()) as service:
            yield service


async def prepared_cases(service: Service) -> AsyncIterator[tuple[User, dict[str, Any]]]:
    """Yields each case with a new shopper, who has made the case's earlier requests."""
    for number, case in enumerate(yaml.safe_load(CASES.read_text("utf-8")), 1):
        user = User(id=f"shopper{number}", roles=("shopper",))
        for intent in case.get("after", ()):
            await finish(service, user, Request(intent=intent, conversation_id="c"))
        yield user, case


async def test_most_replies_pass_the_gates_at_once_and_all_after_one_revision(service):
    results = []
    async for user, case in prepared_cases(service):
        results.append(await try_case(service, user, case))
        print(f"{len(results):>2} {results[-1][1]:<18} {case['intent']}")
    at_once = sum(refused == 0 for refused, _ in results)
    revised = sum(refused <= 1 and outcome != "refused" for refused, outcome in results)
    print(f"\nOf {len(results)}, {at_once} pass the gates at once, {revised} after a revision.")
    print(dict(Counter(outcome for _, outcome in results).most_common()))
    assert at_once >= MIN_SHARE_PASSING_AT_ONCE * len(results)
    assert revised == len(results) > 0


async def test_the_prompts_share_one_system_message(service):
    system_messages, requests = set(), []
    async for user, case in prepared_cases(service):
        request = Request(intent=case["intent"], conversation_id="c")
        system, asked = await service.prompt(user, request)
        system_messages.add(system.content)
        requests.append(f"===== Message {len(requests) + 1} =====\n{asked.content}")
    print(*system_messages, *requests, sep="\n\n")
    assert len(system_messages) == 1
