"""Posts a notice as JSON, signed as the Standard Webhooks specification says."""

import json
import ssl
from datetime import UTC, datetime

import httpx2
from standardwebhooks import Webhook

from sayso.client.transport import retry_after
from sayso.notify.notice import NotDelivered, Notice


class WebhookSender:
    def __init__(self, url: str, secret: str) -> None:
        self._url, self._signer = url, Webhook(secret)
        self._http = httpx2.AsyncClient(timeout=None, follow_redirects=False)

    async def send(self, notice: Notice) -> None:
        payload = {"type": notice.type, "timestamp": notice.timestamp, "data": notice.data}
        body, now = json.dumps(payload), datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "user-agent": "Sayso",
            "webhook-id": notice.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(notice.id, now, body),
        }
        try:
            # The response's body could be of any size, and is not read.
            async with self._http.stream("POST", self._url, content=body, headers=headers) as reply:
                status = reply.status_code
        except httpx2.HTTPError as error:
            raise NotDelivered(_cause(error)) from None
        if 300 <= status < 400:
            raise NotDelivered(f"it answered HTTP {status}, and redirects are not followed")
        if not reply.is_success:
            raise NotDelivered(f"it answered HTTP {status}", retry_after(reply) or 0)

    async def close(self) -> None:
        await self._http.aclose()


def _cause(error: httpx2.HTTPError) -> str:
    """The error's own message could quote the URL."""
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLCertVerificationError):
        cause = cause.__cause__ or cause.__context__
    if cause:
        return "its certificate is not trusted"
    if isinstance(error, httpx2.ConnectError):
        return "no connection could be made"
    return f"the request failed ({type(error).__name__})"
