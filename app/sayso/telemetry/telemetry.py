"""The one object that the runtime tells of what it has committed."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext
from typing import TYPE_CHECKING

from sayso.contracts.configuration import Configuration
from sayso.core import events as e
from sayso.core.state import RunState
from sayso.telemetry.context import inside
from sayso.telemetry.destinations import langfuse_of, wants_otlp
from sayso.telemetry.logs import narrate
from sayso.telemetry.metrics import Metrics
from sayso.telemetry.spans import Describer
from sayso.telemetry.timeline import ended_by

if TYPE_CHECKING:
    from sayso.telemetry.tracing import Tracing

log = logging.getLogger(__name__)


class Telemetry:
    """By itself it only counts, as suits a drill. `open_telemetry` gives it a voice."""

    def __init__(
        self, metrics: Metrics, tracing: "Tracing | None" = None, *, logs: bool = False
    ) -> None:
        self.metrics, self._tracing, self._logs = metrics, tracing, logs

    def committed(self, run: RunState, events: Sequence[e.LoggedEvent]) -> None:
        """`run` is the state after these events. It neither waits nor raises."""
        try:
            stretches = ended_by(run, events)
            self.metrics.count(run, events, stretches)
            if self._logs:
                narrate(run, events)
            if self._tracing and stretches:
                self._tracing.send(run, stretches)
        except Exception:
            log.exception("Some telemetry of run %s was lost.", run.id)

    def calling(self, run: RunState, seq: int) -> AbstractContextManager[None]:
        """Has the server continue the trace, under the call that is journaled at `seq`."""
        span = self._tracing and self._tracing.context_of(run, seq)
        return inside(span) if span else nullcontext()


@asynccontextmanager
async def open_telemetry(
    configuration: Configuration, environment: Mapping[str, str], blind: Callable[..., bytes]
) -> AsyncIterator[Telemetry]:
    """`blind` is a keyed hash, the same on all replicas. Raises `Misconfigured`."""
    metrics, tracing = Metrics(configuration), None
    otlp, project = wants_otlp(environment), langfuse_of(environment)
    if otlp or project:
        from sayso.telemetry.tracing import Tracing

        tracing = Tracing(Describer(configuration, blind), otlp, project, metrics.unexported)
    try:
        yield Telemetry(metrics, tracing, logs=True)
    finally:
        if tracing:
            await asyncio.to_thread(tracing.close)
