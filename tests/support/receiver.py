"""A receiver of notices. It checks each with the Standard Webhooks library, as a user's would.

async with receiving() as hook:
    world.configuration["notify"] = [hook.entry(events=["waiting"])]
    ...
    [notice] = await hook.got(1)
"""

import asyncio
import base64
import json
from contextlib import asynccontextmanager

from standardwebhooks import Webhook
from starlette.requests import Request
from starlette.responses import Response

from tests.support.world import listening

SECRET = f"whsec_{base64.b64encode(b'a secret of thirty-two bytes, ok').decode()}"
URL_TOKEN = "token-in-the-url"


class Receiver:
    def __init__(self, signed):
        self.url, self._signed = "", signed
        self.status, self.headers = 204, {}
        self.answering = asyncio.Event()  # While it is clear, requests hang.
        self.answering.set()
        self.requests, self.accepted = [], []
        self._changed = asyncio.Condition()

    def entry(self, **keys):
        return {"webhook": f"{self.url}/{URL_TOKEN}", "secret": SECRET, **keys}

    async def __call__(self, scope, receive, send):
        request = Request(scope, receive)
        body, headers = await request.body(), dict(request.headers)
        notice = Webhook(SECRET).verify(body, headers) if self._signed else json.loads(body)
        notice["id"] = headers.get("webhook-id")
        await self._note(self.requests, notice)
        await self.answering.wait()
        if (status := self.status) < 300:
            await self._note(self.accepted, notice)
        await Response(status_code=status, headers=self.headers)(scope, receive, send)

    async def got(self, count):
        await self.until(lambda: len(self.accepted) >= count)
        return self.accepted

    async def until(self, condition):
        async with asyncio.timeout(60), self._changed:
            await self._changed.wait_for(condition)

    async def _note(self, notices, notice):
        async with self._changed:
            notices.append(notice)
            self._changed.notify_all()


@asynccontextmanager
async def receiving(signed=True):
    receiver = Receiver(signed)
    async with listening(receiver) as receiver.url:
        try:
            yield receiver
        finally:
            receiver.answering.set()


def types(notices, run=None):
    return [each["type"] for each in notices if not run or each["data"]["run_id"] == run["id"]]
