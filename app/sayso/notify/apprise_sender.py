"""Sends a notice to Slack, Teams, e-mail or any other service that Apprise knows."""

import asyncio
import logging
import re
from concurrent.futures import ThreadPoolExecutor

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat, NotifyType
from apprise.conversion import text_to_markdown

from sayso.notify.notice import NotDelivered, Notice
from sayso.notify.wording import lines_of, title_of

# Their messages quote URLs, which hold passwords and tokens.
for _logger in map(logging.getLogger, ("apprise", "urllib3")):
    _logger.setLevel(logging.CRITICAL + 1)

_ASSET = AppriseAsset(
    app_id="Sayso",
    app_desc="Sayso",
    app_url="",
    image_url_mask="",
    image_url_logo="",
    http_redirects=False,
    async_mode=False,
    service_timeout=0,  # With one, all receivers would share Apprise's own threads.
)
_TYPES = {"run.failed": NotifyType.FAILURE, "run.expired": NotifyType.WARNING}
_MENTION_OR_LINK = re.compile(r"(?<=@)|(?<=:)(?=//)|(?<=\])(?=\()|(?<=www)(?=\.)", re.IGNORECASE)
_ZERO_WIDTH_SPACE = "\u200b"


def service_at(url: str) -> NotifyBase | None:
    """Returns None if Apprise cannot use the URL. Nothing is contacted."""
    try:
        service = Apprise.instantiate(url, _ASSET)
    except Exception:  # Some plugins raise while they parse, with the URL in the message.
        return None
    if service is not None:
        service.redirects = False  # Whatever the URL says.
    return service


class AppriseSender:
    def __init__(self, url: str, threads: int) -> None:
        self._url = url
        # Threads of its own, so that a service that hangs takes none from runs or other receivers.
        self._threads = ThreadPoolExecutor(threads, "apprise")

    async def send(self, notice: Notice) -> None:
        if not await asyncio.wrap_future(self._threads.submit(self._send, notice)):
            raise NotDelivered("the service could not be reached, or refused it")

    def _send(self, notice: Notice) -> bool:
        service = service_at(self._url)  # A plugin keeps state, so threads do not share one.
        if service is None:
            return False
        body, body_format = body_for(service, notice)
        kind = _TYPES.get(notice.type, NotifyType.INFO)
        with Apprise(service, _ASSET).notify(body, title_of(notice), kind, body_format) as result:
            return bool(result)

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)


def body_for(service: NotifyBase, notice: Notice) -> tuple[str, NotifyFormat]:
    """Apprise escapes text for each service's markup. The link leads, as some cut a long body."""
    lines, link = lines_of(notice), notice.data["link"]
    if service.service_name != "E-Mail":  # Chat services find mentions and links in plain text.
        lines = [_MENTION_OR_LINK.sub(_ZERO_WIDTH_SPACE, line) for line in lines]
    if service.resolve_format(NotifyFormat.TEXT) == NotifyFormat.MARKDOWN:
        paragraphs = f"[Open in Sayso]({link})", *map(text_to_markdown, lines)
        return "\n\n".join(paragraphs), NotifyFormat.MARKDOWN
    return "\n".join([link, "", *lines]), NotifyFormat.TEXT
