"""With TEST_JITTER=SEED, the server dawdles at random, so its answers overtake one another."""

import asyncio
import os
import random
from contextlib import nullcontext
from unittest.mock import patch

from sayso.api.app import create_app

LONGEST = 2.0
"""Seconds. Most pauses are far shorter."""


def jittery():
    if not (seed := os.environ.get("TEST_JITTER")):
        return nullcontext()
    chance = random.Random(seed + os.environ.get("PYTEST_CURRENT_TEST", ""))

    def create_jittery_app(*parts):
        app = create_app(*parts)
        app.add_middleware(_dawdling, lambda: asyncio.sleep(LONGEST * chance.random() ** 5))
        return app

    return patch("sayso.cli.server.hosting.create_app", create_jittery_app)


def _dawdling(app, pause):
    async def serve(scope, receive, send):
        async def send_late(message):
            await pause()
            await send(message)

        await pause()
        await app(scope, receive, send_late)

    return serve
