# promtool test rules grafana/prometheus/rules_test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: a healthy service raises nothing, though a little goes wrong
    interval: 1m
    input_series:
      - {series: 'up{job="sayso", instance="a"}', values: 1x30}
      - {series: 'up{job="sayso", instance="b"}', values: 1x10 0 0 1x18}
      - {series: 'sayso_agent_up{agent="cart"}', values: 1x10 0 1x19}
      - {series: 'sayso_agent_breaker_open{agent="cart"}', values: 0x30}
      - {series: sayso_queue_depth, values: 0x10 500 500 0x18}
      - {series: sayso_runs_started_total, values: 0+100x30}
      - {series: 'sayso_runs_total{outcome="VERIFIED_SUCCESS"}', values: 0+80x30}
      - {series: 'sayso_runs_total{outcome="EXECUTION_BLOCKED"}', values: 0+20x30}
      - {series: 'sayso_runs_total{outcome="EXPIRED"}', values: 0x10 1x20}
      - {series: 'sayso_failures_total{failure_class="plan_invalid"}', values: 0+20x30}
      - {series: 'sayso_false_acknowledgements_total{tool="cart.checkout"}', values: 3x30}
      - {series: 'sayso_writes_in_doubt_total{tool="cart.checkout"}', values: 3x10 0x20}
      - {series: 'sayso_http_responses_total{status="200"}', values: 0+100x30}
      - {series: 'sayso_http_responses_total{status="503"}', values: 0+1x30}
      - {series: 'sayso_model_calls_total{model="m", reply="ok"}', values: 0+10x30}
      - {series: 'sayso_model_calls_total{model="m", reply="error"}', values: 0+1x30}
      - {series: 'sayso_export_failures_total{destination="otlp"}', values: 0x10 1x20}
      - {series: sayso_model_cost_usd_total, values: 0+20x30}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[30m])', eval_time: 30m, exp_samples: []}
      - expr: round(sayso:cost_per_verified_success_usd:1h, 0.01)
        eval_time: 30m
        exp_samples: [{labels: "{}", value: 0.25}]

  - name: one failure in an idle service is no rate
    interval: 1m
    input_series:
      - {series: 'up{job="sayso"}', values: 1x30}
      - {series: sayso_runs_started_total, values: 0x5 1x25}
      - {series: 'sayso_runs_total{outcome="UNKNOWN"}', values: 0x5 1x25}
      - {series: 'sayso_runs_total{outcome="VERIFIED_SUCCESS"}', values: 0x30}
      - {series: 'sayso_failures_total{failure_class="forbidden"}', values: 0x5 1x25}
      - {series: 'sayso_http_responses_total{status="500"}', values: 0x5 1x25}
      - {series: 'sayso_model_calls_total{model="m", reply="error"}', values: 0x5 1x25}
      - {series: sayso_model_cost_usd_total, values: 0x5 1x25}
    promql_expr_test:
      - {expr: "count_over_time(ALERTS[30m])", eval_time: 30m, exp_samples: []}
      - {expr: "sayso:cost_per_verified_success_usd:1h", eval_time: 30m, exp_samples: []}

  - name: the first false acknowledgement is enough
    interval: 1m
    input_series:
      - {series: 'sayso_false_acknowledgements_total{tool="cart.checkout"}', values: 0x5 1x25}
    alert_rule_test:
      - {alertname: SaysoFalseAcknowledgement, eval_time: 30m}
      - alertname: SaysoFalseAcknowledgement
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, tool: cart.checkout}
            exp_annotations: {summary: "cart.checkout acknowledged a write that did not happen."}

  - name: so is the first write in doubt
    interval: 1m
    input_series:
      - {series: 'sayso_writes_in_doubt_total{tool="cart.checkout"}', values: 0x5 1x25}
    alert_rule_test:
      - {alertname: SaysoWriteInDoubt, eval_time: 30m}
      - alertname: SaysoWriteInDoubt
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, tool: cart.checkout}
            exp_annotations: {summary: "A write to cart.checkout may or may not have happened."}

  - name: most plans are refused
    interval: 1m
    input_series:
      - {series: 'sayso_runs_started_total', values: 0+10x30}
      - {series: 'sayso_failures_total{failure_class="forbidden"}', values: 0+6x30}
    alert_rule_test:
      - {alertname: SaysoManyPlansRefused, eval_time: 5m}
      - alertname: SaysoManyPlansRefused
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "There is more than one refused plan for every two runs."}

  - name: nobody approves
    interval: 1m
    input_series:
      - {series: 'sayso_runs_total{outcome="EXPIRED"}', values: 0+1x30}
    alert_rule_test:
      - {alertname: SaysoWaitsExpiring, eval_time: 2m}
      - alertname: SaysoWaitsExpiring
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Runs are expiring because nobody decides on them."}

  - name: every target vanishes from discovery
    interval: 1m
    input_series:
      - {series: 'up{job="sayso", instance="a"}', values: 1x5 stale}
    alert_rule_test:
      - {alertname: SaysoDown, eval_time: 7m}
      - alertname: SaysoDown
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No Sayso process can be scraped."}

  - name: one of two processes is down
    interval: 1m
    input_series:
      - {series: 'up{job="sayso", instance="a"}', values: 1x30}
      - {series: 'up{job="sayso", instance="b"}', values: 0x30}
    alert_rule_test:
      - {alertname: SaysoProcessDown, eval_time: 4m}
      - alertname: SaysoProcessDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: sayso, instance: b}
            exp_annotations: {summary: "b cannot be scraped."}

  - name: an agent is not connected
    interval: 1m
    input_series:
      - {series: 'sayso_agent_up{agent="cart"}', values: 0x30}
      - {series: 'sayso_agent_breaker_open{agent="cart"}', values: 0x30}
    alert_rule_test:
      - {alertname: SaysoAgentDown, eval_time: 1m}
      - alertname: SaysoAgentDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, agent: cart}
            exp_annotations: {summary: "Agent cart cannot be called."}

  - name: an agent is connected, and its breaker is open
    interval: 1m
    input_series:
      - {series: 'sayso_agent_up{agent="cart"}', values: 1x30}
      - {series: 'sayso_agent_breaker_open{agent="cart"}', values: 1x30}
    alert_rule_test:
      - {alertname: SaysoAgentDown, eval_time: 1m}
      - alertname: SaysoAgentDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, agent: cart}
            exp_annotations: {summary: "Agent cart cannot be called."}

  - name: a third of runs cannot be verified
    interval: 1m
    input_series:
      - {series: 'sayso_runs_total{outcome="ANSWERED"}', values: 0+20x30}
      - {series: 'sayso_runs_total{outcome="UNKNOWN"}', values: 0+10x30}
    alert_rule_test:
      - {alertname: SaysoRunsFailing, eval_time: 3m}
      - alertname: SaysoRunsFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "More than a quarter of runs fail, are blocked or cannot be verified."}

  - name: the queue stays long
    interval: 1m
    input_series:
      - {series: 'sayso_queue_depth', values: 150x30}
    alert_rule_test:
      - {alertname: SaysoQueueBacklog, eval_time: 4m}
      - alertname: SaysoQueueBacklog
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "More than 100 runs are waiting for a worker."}

  - name: a tenth of requests fail
    interval: 1m
    input_series:
      - {series: 'sayso_http_responses_total{status="200"}', values: 0+90x30}
      - {series: 'sayso_http_responses_total{status="503"}', values: 0+10x30}
    alert_rule_test:
      - {alertname: SaysoServerErrors, eval_time: 3m}
      - alertname: SaysoServerErrors
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "More than 5% of requests get a server error."}

  - name: a model fails
    interval: 1m
    input_series:
      - {series: 'sayso_model_calls_total{model="m", reply="error"}', values: 0+5x30}
    alert_rule_test:
      - {alertname: SaysoModelErrors, eval_time: 3m}
      - alertname: SaysoModelErrors
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, model: m}
            exp_annotations: {summary: "More than a fifth of calls to m fail."}

  - name: a run kills its workers
    interval: 1m
    input_series:
      - {series: 'sayso_failures_total{failure_class="crash_loop"}', values: 0x5 1x25}
    alert_rule_test:
      - {alertname: SaysoCrashLoop, eval_time: 30m}
      - alertname: SaysoCrashLoop
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "A run was ended because its workers kept dying."}

  - name: the collector stays down
    interval: 1m
    input_series:
      - {series: 'sayso_export_failures_total{destination="otlp"}', values: 0+4x30}
    alert_rule_test:
      - {alertname: SaysoSpansLost, eval_time: 5m}
      - alertname: SaysoSpansLost
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, destination: otlp}
            exp_annotations: {summary: "Spans do not reach otlp."}

  - name: one receiver of notices stays down, and another only falters
    interval: 1m
    input_series:
      - {series: 'sayso_notice_delay_seconds{receiver="ops"}', values: 0+60x30}
      - {series: 'sayso_notice_delay_seconds{receiver="chat"}', values: 0 60 120 0x27}
      - {series: 'sayso_notices_total{receiver="ops", result="dropped"}', values: 0x20 3x10}
      - {series: 'sayso_notices_total{receiver="chat", result="failed"}', values: 0 5 9x28}
    alert_rule_test:
      - {alertname: SaysoNoticesDelayed, eval_time: 5m}
      - {alertname: SaysoNoticesDropped, eval_time: 15m}
      - alertname: SaysoNoticesDelayed
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, receiver: ops}
            exp_annotations: {summary: "A notice has not reached ops for ten minutes."}
      - alertname: SaysoNoticesDropped
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: critical, receiver: ops}
            exp_annotations: {summary: "Notices for ops were given up."}

  - name: one process refuses a reload, and another's file is mended at once
    interval: 1m
    input_series:
      - {series: 'sayso_last_reload_failed{instance="a"}', values: 0 1x20}
      - {series: 'sayso_last_reload_failed{instance="b"}', values: 0 1 1 0x18}
    alert_rule_test:
      - {alertname: SaysoReloadFailed, eval_time: 3m}
      - alertname: SaysoReloadFailed
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a did not reload its configuration."}
