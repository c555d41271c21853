"""Does the prompt teach the language? Puts a model's recorded replies through the real runtime.

The replies in model_plans.yaml are model-written, from the planner's prompt alone. To try another
model, print the prompts with --prompts and put its replies in a copy of that file.
"""

import argparse
import asyncio
import os
import socket
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import yaml

from sayso.config.settings import Settings
from sayso.contracts.roles import User
from sayso.core import events as e
from sayso.core.models.calls import MalformedReply, plan_in
from sayso.core.request import Request
from sayso.runtime.bootstrap import open_service
from sayso.runtime.service import Service
from sayso.views.schemas import RunView

LEAST_AT_FIRST = 0.9


async def finish(service: Service, user: User, request: Request) -> RunView:
    run = await service.queries.wait(user, (await service.start(user, request)).id, 60)
    while run.waiting and run.waiting.by is None and run.waiting.kind == "approval":
        yes = e.Decided(digest=run.waiting.digest, action="approve", by=user.id)
        await service.decide(user, run.id, yes)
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


async def measure(cases: list[dict[str, Any]], *, prompts: bool) -> bool:
    results = []
    async with open_service(Settings()) as service:
        for number, case in enumerate(cases, 1):
            user = User(id=f"shopper{number}", roles=("shopper",))
            for intent in case.get("after", ()):
                await finish(service, user, Request(intent=intent, conversation_id="c"))
            if prompts:
                request = Request(intent=case["intent"], conversation_id="c")
                system, asked = await service.prompt(user, request)
                print(system.content if number == 1 else "")
                print(f"\n===== Message {number} =====\n{asked.content}")
            else:
                results.append(await try_case(service, user, case))
                print(f"{number:>2} {results[-1][1]:<18} {case['intent']}")
    if prompts:
        return True
    at_first = sum(refused == 0 for refused, _ in results)
    revised = sum(refused <= 1 and outcome != "refused" for refused, outcome in results)
    print(f"\nOf {len(cases)}, {at_first} pass the gates at once, {revised} after a revision.")
    print(dict(Counter(outcome for _, outcome in results).most_common()))
    return at_first >= LEAST_AT_FIRST * len(cases) and revised == len(cases)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="?", type=Path, default=Path(__file__).with_suffix(".yaml"))
    parser.add_argument("--prompts", action="store_true")
    arguments = parser.parse_args()
    cases = yaml.safe_load(arguments.cases.read_text("utf-8"))
    with tempfile.TemporaryDirectory() as folder, socket.socket() as closed:
        # The gates must see a model. Its port takes no calls, so a plan that needs one ends there.
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        os.environ.update(SAYSO_DATA_DIR=folder, SAYSO_MODEL="openai:none", SAYSO_MODEL_URL=url)
        return 0 if asyncio.run(measure(cases, prompts=arguments.prompts)) else 1


if __name__ == "__main__":
    sys.exit(main())
