"""An entry of the configuration's `notify`: who is told about what."""

from collections.abc import Sequence
from typing import Literal

from pydantic import ConfigDict, SecretStr

from sayso.contracts.contract import Frozen

NoticeEvent = Literal["waiting", "decided", "expired", "wait_ended", "failed", "finished"]
MAX_RECEIVERS = 100


class Receiver(Frozen):
    model_config = ConfigDict(hide_input_in_errors=True)

    events: tuple[NoticeEvent, ...] = ("waiting", "expired", "failed")
    by: tuple[str, ...] = ()
    webhook: SecretStr | None = None
    secret: SecretStr | None = None
    apprise: SecretStr | None = None
    name: str | None = None

    @property
    def url(self) -> str:
        url = self.webhook or self.apprise
        return url.get_secret_value() if url else ""

    @property
    def identity(self) -> str:
        """What its pending notices are kept under. It can hold a secret."""
        return self.name or self.url

    @property
    def destination(self) -> tuple[object, ...]:
        """Everything but the choice of notices."""
        return self.name, self.webhook, self.secret, self.apprise


def labelled(receivers: Sequence[Receiver]) -> dict[str, Receiver]:
    """Each distinct receiver, by what logs and metrics call it: its name, else its place."""
    first: dict[str, tuple[str, Receiver]] = {}
    for number, each in enumerate(receivers, 1):
        label = each.name or f"{'webhook' if each.webhook else 'apprise'} {number}"
        first.setdefault(each.identity, (label, each))
    return dict(first.values())
