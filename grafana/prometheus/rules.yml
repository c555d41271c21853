# docs/observability.md says what to do about each alert.
groups:
  - name: sayso-governance
    rules:
      - record: sayso:cost_per_verified_success_usd:1h
        expr: >-
          sum(increase(sayso_model_cost_usd_total[1h]))
          / (sum(increase(sayso_runs_total{outcome="VERIFIED_SUCCESS"}[1h])) > 0)

      - alert: SaysoFalseAcknowledgement
        expr: sum by (tool) (increase(sayso_false_acknowledgements_total[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.tool }} acknowledged a write that did not happen."

      - alert: SaysoWriteInDoubt
        expr: sum by (tool) (increase(sayso_writes_in_doubt_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A write to {{ $labels.tool }} may or may not have happened."

      - alert: SaysoManyPlansRefused
        expr: >-
          sum(increase(sayso_failures_total{failure_class=~"plan_invalid|forbidden"}[15m])) >= 10
          and sum(increase(sayso_failures_total{failure_class=~"plan_invalid|forbidden"}[15m]))
          > 0.5 * sum(increase(sayso_runs_started_total[15m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: There is more than one refused plan for every two runs.

      - alert: SaysoWaitsExpiring
        expr: sum(increase(sayso_runs_total{outcome="EXPIRED"}[1h])) >= 5
        labels: {severity: warning}
        annotations:
          summary: Runs are expiring because nobody decides on them.

  - name: sayso-operations
    rules:
      - alert: SaysoDown
        expr: absent(up{job="sayso"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No Sayso process can be scraped.

      - alert: SaysoProcessDown
        expr: up{job="sayso"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."

      - alert: SaysoAgentDown
        expr: min by (agent) (sayso_agent_up - sayso_agent_breaker_open) < 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Agent {{ $labels.agent }} cannot be called."

      - alert: SaysoRunsFailing
        expr: >-
          sum(increase(sayso_runs_total{outcome=~"VERIFIED_FAILURE|UNKNOWN|EXECUTION_BLOCKED"}[10m]))
          / (sum(increase(sayso_runs_total[10m])) >= 20) > 0.25
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: More than a quarter of runs fail, are blocked or cannot be verified.

      - alert: SaysoQueueBacklog
        expr: max(sayso_queue_depth) > 100
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: More than 100 runs are waiting for a worker.

      - alert: SaysoServerErrors
        expr: >-
          sum(increase(sayso_http_responses_total{status=~"5.."}[5m]))
          / (sum(increase(sayso_http_responses_total[5m])) >= 20) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: More than 5% of requests get a server error.

      - alert: SaysoModelErrors
        expr: >-
          sum by (model) (increase(sayso_model_calls_total{reply="error"}[10m]))
          / (sum by (model) (increase(sayso_model_calls_total[10m])) >= 5) > 0.2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "More than a fifth of calls to {{ $labels.model }} fail."

      - alert: SaysoCrashLoop
        expr: sum(increase(sayso_failures_total{failure_class="crash_loop"}[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: A run was ended because its workers kept dying.

      - alert: SaysoSpansLost
        expr: sum by (destination) (increase(sayso_export_failures_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Spans do not reach {{ $labels.destination }}."

      - alert: SaysoNoticesDelayed
        expr: max by (receiver) (sayso_notice_delay_seconds) > 600
        labels: {severity: warning}
        annotations:
          summary: "A notice has not reached {{ $labels.receiver }} for ten minutes."

      - alert: SaysoNoticesDropped
        expr: sum by (receiver) (increase(sayso_notices_total{result="dropped"}[1h])) > 0
        labels: {severity: critical}
        annotations:
          summary: "Notices for {{ $labels.receiver }} were given up."

      - alert: SaysoReloadFailed
        expr: sayso_last_reload_failed == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} did not reload its configuration."
