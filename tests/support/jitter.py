"""With TEST_JITTER=SEED, the server pauses at random, so that its answers arrive out of order."""

import asyncio
import os
import random
from contextlib import nullcontext
from unittest.mock import patch

from sayso.api.app import create_app

MAX_PAUSE_SECONDS = 2.0
"""Most pauses are far shorter."""


def jittery():
    if not (seed := os.environ.get("TEST_JITTER")):
        return nullcontext()
    rng = random.Random(seed + os.environ.get("PYTEST_CURRENT_TEST", ""))

    def create_jittery_app(*arguments):
        app = create_app(*arguments)
        app.add_middleware(
            _with_pauses, lambda: asyncio.sleep(MAX_PAUSE_SECONDS * rng.random() ** 5)
        )
        return app

    return patch("sayso.cli.server.hosting.create_app", create_jittery_app)


def _with_pauses(app, pause):
    async def serve(scope, receive, send):
        async def send_late(message):
            await pause()
            await send(message)

        await pause()
        await app(scope, receive, send_late)

    return serve
