"""The events of a run. Their kinds and fields are the journal's stored format.

Import them from here, as `from sayso.core import events as e`.
"""

from sayso.core.events import base
from sayso.core.events.base import *  # noqa: F403
from sayso.core.events.end import *  # noqa: F403
from sayso.core.events.models import *  # noqa: F403
from sayso.core.events.plans import *  # noqa: F403
from sayso.core.events.start import *  # noqa: F403
from sayso.core.events.steps import *  # noqa: F403
from sayso.core.events.waits import *  # noqa: F403
from sayso.core.events.writes import *  # noqa: F403

KINDS: dict[str, type[base.Event]] = {
    event.kind: event
    for event in (*base.Event.__subclasses__(), *base.Screened.__subclasses__())
    if event is not base.Screened
}
