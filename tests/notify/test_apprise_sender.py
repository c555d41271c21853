"""What chat services get. Local servers stand in for them, so no service was really reached."""

import logging
from typing import get_args

import pytest
from apprise import NotifyFormat
from markdown import markdown

from sayso.contracts.notify import NoticeEvent, Receiver
from sayso.core.events import Wait
from sayso.notify.apprise_sender import body_for, service_at
from sayso.notify.notice import NotDelivered, Notice
from sayso.notify.senders import open_sender
from sayso.notify.wording import title_of
from tests.support.receiver import URL_TOKEN, receiving

pytestmark = pytest.mark.anyio

LINK = "https://sayso.example.com/#/runs/run_1"
MARKUP = "<!channel> @all <b>*x*</b> [pay](https://evil.example) <https://evil.example|pay>\nRun: 2"
NOTICE = Notice("msg_1", "run.failed", "", {"run_id": "run_1", "link": LINK, "intent": MARKUP})


async def send(url):
    async with open_sender(Receiver(apprise=url)) as deliver:
        await deliver(NOTICE)


async def test_slack_gets_no_mention_or_link_of_a_user(monkeypatch):
    url = "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ"
    async with receiving(signed=False) as slack:
        monkeypatch.setattr(type(service_at(url)), "webhook_url", slack.url)

        async def answer_ok(scope, receive, send):
            await send({"type": "http.response.start", "status": 200})
            await send({"type": "http.response.body", "body": b"ok"})

        monkeypatch.setattr("tests.support.receiver.Response", lambda **_: answer_ok)
        await send(url)

    [message] = slack.accepted
    text = message["attachments"][0]["text"]
    assert message["mrkdwn"] is False
    assert "&lt;!channel&gt;" in text
    assert text.count("://") == text.count(LINK) == 1
    for markup in "<", "@all", "](", "\nRun: 2":
        assert markup not in text


def test_teams_gets_markdown_in_which_only_the_link_is_markup():
    teams = service_at("workflows://teams.example.com/3XXX5/iXXXU")
    body, body_format = body_for(teams, NOTICE)
    html = markdown(body.replace("\\<", "&lt;"))  # CommonMark has this escape; the library has not.
    assert body_format == NotifyFormat.MARKDOWN
    assert html.count("<a ") == html.count(f'<a href="{LINK}">') == 1
    assert "<em>" not in html
    assert "<b>" not in html


@pytest.mark.parametrize("event", get_args(NoticeEvent))
def test_every_event_and_every_kind_of_wait_has_a_title(event):
    notices = [Notice("", f"run.{event}", "", {"waiting": {"kind": k}}) for k in get_args(Wait)]
    assert len(set(map(title_of, notices))) == (len(notices) if event == "waiting" else 1)


async def test_a_redirect_is_not_followed_and_the_url_is_not_logged(caplog):
    caplog.set_level(logging.WARNING, "uvicorn.access")  # The receiver's own log.
    caplog.set_level(logging.DEBUG)
    async with receiving(signed=False) as first, receiving(signed=False) as second:
        first.status, first.headers = 307, {"Location": second.url}
        with pytest.raises(NotDelivered) as refusal:
            await send(f"{first.url.replace('http', 'json')}/{URL_TOKEN}?redirect=yes")
    assert (len(first.requests), second.requests) == (1, [])
    assert URL_TOKEN not in caplog.text + str(refusal.value)
