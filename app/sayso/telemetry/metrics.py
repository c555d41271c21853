"""Prometheus metrics. Label values come from our code or the configuration, never from a run."""

from collections.abc import Iterable
from importlib.metadata import version
from itertools import product
from typing import get_args

import prometheus_client as prometheus
from prometheus_client import Counter, Gauge, Histogram, Info

from sayso.contracts.configuration import Configuration
from sayso.contracts.messages import ReplyKind
from sayso.contracts.rulebook import Rulebook
from sayso.core import events as e
from sayso.core.outcomes import FailureClass, Outcome, Status
from sayso.core.state import RunState
from sayso.language.diagnostics import Diagnostic
from sayso.telemetry.timeline import Interval, ending, handoffs, verdict_of

OTHER = "other"
"""The label for a tool or model that an old journal names, but the configuration does not."""

Buckets = tuple[float, ...]
WORK_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)
WAIT_SECONDS = (1, 5, 15, 60, 300, 900, 3600, 4 * 3600, 86_400)
COUNTS = (1, 2, 4, 8, 16, 32, 64, 128)

prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]


class Metrics:
    def __init__(self, configuration: Configuration) -> None:
        self._registry = registry = prometheus.CollectorRegistry()

        def counter(name: str, what: str, *labels: str) -> Counter:
            return Counter(name, what, labels, "sayso", registry=registry)

        def gauge(name: str, what: str, *labels: str) -> Gauge:
            return Gauge(name, what, labels, "sayso", registry=registry)

        def histogram(
            name: str, what: str, *labels: str, buckets: Buckets = WORK_SECONDS
        ) -> Histogram:
            return Histogram(name, what, labels, "sayso", registry=registry, buckets=buckets)

        self.started = counter("runs_started", "Runs accepted.")
        self.runs = counter("runs", "Runs finished.", "outcome")
        self.run_seconds = histogram("run_seconds", "A run's time, without its waits.")
        self.handoffs = histogram("run_handoffs", "Changes of role in a run.", buckets=COUNTS)
        self.plans = counter("plans", "Plans put to the gates.", "source")
        self.refusals = counter("gate_refusals", "Reasons for refusing a plan.", "gate", "code")
        self.findings = counter("critic_findings", "What the critic found.", "defect", "severity")
        self.failures = counter("failures", "Failures, and the remedy.", "failure_class", "action")
        self.replans = counter("replans", "Returns to the planner.", "action")
        self.writes = counter("writes", "Writes, by what the evidence says.", "tool", "verdict")
        self.false_acks = counter("false_acknowledgements", "Acknowledged, and not done.", "tool")
        self.writes_in_doubt = counter("writes_in_doubt", "Writes that fell into doubt.", "tool")
        self.waits = histogram(
            "wait_seconds", "Waits for a person.", "kind", "ending", buckets=WAIT_SECONDS
        )
        self.calls = counter("tool_calls", "Attempts to call a tool.", "tool", "reply")
        self.call_seconds = histogram("tool_seconds", "A tool's time to answer.", "tool")
        self.model_calls = counter("model_calls", "Calls to a model.", "role", "model", "reply")
        self.model_seconds = histogram("model_seconds", "A model's time.", "role", "model")
        self.tokens = counter("model_tokens", "Tokens used.", "role", "model", "type")
        self.cost = counter("model_cost_usd", "Spent on models with a price.", "role", "model")
        self.takeovers = counter("takeovers", "Runs resumed after their driver died.")
        self.responses = counter("http_responses", "Answers of the API.", "route", "status")
        self.export_failures = counter("export_failures", "Batches of spans lost.", "destination")
        self.notices = counter("notices", "Notices, by what became of them.", "receiver", "result")
        self.notice_delay = gauge("notice_delay_seconds", "The oldest pending notice.", "receiver")
        self.agent_up = gauge("agent_up", "Whether an agent is connected.", "agent")
        self.breaker_open = gauge("agent_breaker_open", "Whether calls are held back.", "agent")
        self.queue_depth = gauge("queue_depth", "Runs that wait for a worker, in all.")
        self._reloads = counter("reloads", "Reloads of the configuration.", "result")
        self._reload_failed = gauge("last_reload_failed", "Whether the last reload was refused.")
        self._file = Info("sayso_configuration", "The file in force.", registry=registry)
        Info("sayso_build", "The release.", registry=registry).info({"version": version("sayso")})
        prometheus.ProcessCollector(registry=registry)
        self.configure(configuration)

    def configure(self, configuration: Configuration) -> None:
        self._tools = Rulebook.of(configuration, {}).tools
        self._models = {model.name for model in configuration.models.values()}
        self.agent_up.clear()  # A removed agent must not stay down. Each scrape sets these.
        self.breaker_open.clear()
        self._start_at_zero(configuration)

    def _start_at_zero(self, configuration: Configuration) -> None:
        """Creates the known series, since `increase()` misses the event that creates one."""
        writes = [name for name, tool in self._tools.items() if tool.is_write]
        known: list[tuple[Counter, Iterable[Iterable[str]]]] = [
            (self.runs, [Outcome]),
            (self._reloads, [("applied", "failed")]),
            (self.plans, [get_args(e.Source)]),
            (self.replans, [("revise", "replan")]),
            (self.failures, [[FailureClass.CRASH_LOOP, FailureClass.IN_DOUBT], ["stop"]]),
            (self.writes, [writes, get_args(Status)]),
            (self.false_acks, [writes]),
            (self.writes_in_doubt, [writes]),
            (self.calls, [self._tools, get_args(ReplyKind)]),
        ]
        for counter, values in known:
            for labels in product(*values):
                counter.labels(*labels)
        models = configuration.models
        for role in configuration.model_roles:
            self.cost.labels(role, (models.get(role) or models["planner"]).name)

    def note_configuration(self, digest: str) -> None:
        self._file.info({"digest": digest[:12]})

    def note_reload(self, *, applied: bool) -> None:
        self._reloads.labels("applied" if applied else "failed").inc()
        self._reload_failed.set(not applied)

    def exposition(self) -> bytes:
        return prometheus.generate_latest(self._registry)

    def count(
        self, run: RunState, events: Iterable[e.LoggedEvent], intervals: Iterable[Interval]
    ) -> None:
        for logged in events:
            if isinstance(event := logged.event, e.Started):
                self.started.inc()
            elif isinstance(event, e.Waiting) and event.wait == "in_doubt":
                self._doubt(run, logged.seq)
        for interval in intervals:
            self._interval(run, interval)

    def _interval(self, run: RunState, interval: Interval) -> None:
        match interval.opened.event, interval.closed.event:
            case e.Called(tool=tool), e.Answered(reply=reply, ms=ms):
                self.calls.labels(self._tool(tool), reply).inc()
                if reply not in ("unsent", "refused"):
                    self.call_seconds.labels(self._tool(tool)).observe(ms / 1000)
            case e.Planned(source=source), _:
                self.plans.labels(source).inc()
            case e.Verified(diagnostics=diagnostics), _:
                self._refused(diagnostics)
            case _, e.Completed(outcome=outcome) if interval.parent_seq is None:
                self.runs.labels(outcome).inc()
                self.run_seconds.observe(interval.seconds - run.idle)
                self.handoffs.observe(handoffs(run))
            case e.Intended() as intent, _:
                self._write(run, intent, interval)
            case e.Prompted(model_role=role), e.Replied() as replied:
                self._model(role, replied)
            case e.Waiting(wait=kind), _:
                self.waits.labels(kind, ending(interval)).observe(interval.seconds)
            case e.Recovered() as recovered, _:
                self._failure(run, recovered)
            case e.Critiqued(findings=findings, dropped=dropped), _:
                for finding in findings:
                    self.findings.labels(finding.defect, finding.severity).inc()
                self.findings.labels("baseless", "dropped").inc(dropped)
            case e.Resumed(), _:
                self.takeovers.inc()

    def _refused(self, diagnostics: Iterable[Diagnostic], by: str | None = None) -> None:
        errors = (each for each in diagnostics if each.severity == "error")
        for gate, code in {(by or each.gate, each.code) for each in errors}:
            self.refusals.labels(gate, code).inc()

    def _failure(self, run: RunState, event: e.Recovered) -> None:
        self.failures.labels(event.failure_class, event.action).inc()
        if event.action in ("revise", "replan"):
            self.replans.labels(event.action).inc()
        elif any(event.diagnostics == each.diagnostics for each in run.open_failures):
            return  # This refusal was counted when it went to the planner, and now ends the run.
        refusals = FailureClass.GUARD_REFUSED, FailureClass.UNDO_REFUSED, FailureClass.OVER_BUDGET
        if event.failure_class in refusals:
            self._refused(event.diagnostics, "guard")

    def _write(self, run: RunState, intent: e.Intended, interval: Interval) -> None:
        if verdict := verdict_of(interval):
            self.writes.labels(self._tool(intent.tool), verdict).inc()
        if verdict == "FAIL" and run.tool_calls[intent.id].ok:
            self.false_acks.labels(self._tool(intent.tool)).inc()
        if isinstance(interval.closed.event, e.Completed):
            self._doubt(run, interval.closed.seq)

    def _doubt(self, run: RunState, seq: int) -> None:
        """Counts a write once, however often a person is asked about it."""
        earlier = (logged.event for logged in reversed(run.journal[: seq - 1]))
        latest = next(event for event in earlier if isinstance(event, e.Intended | e.Waiting))
        if isinstance(latest, e.Intended):
            self.writes_in_doubt.labels(self._tool(latest.tool)).inc()

    def _model(self, role: str, reply: e.Replied) -> None:
        labels = role, reply.model if reply.model in self._models else OTHER
        self.model_calls.labels(*labels, "error" if reply.error else "ok").inc()
        self.model_seconds.labels(*labels).observe(reply.ms / 1000)
        self.tokens.labels(*labels, "input").inc(reply.input_tokens)
        self.tokens.labels(*labels, "output").inc(reply.output_tokens)
        if reply.cost_usd is not None:
            self.cost.labels(*labels).inc(reply.cost_usd)

    def _tool(self, name: str) -> str:
        return name if name in self._tools else OTHER
