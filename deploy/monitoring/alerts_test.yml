# Run with `promtool test rules`. Each alert must be quiet before its trouble
# starts, in the twentieth minute, and fire after it.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="tensord",instance="a"}', values: 1x20 0x20}
      - {series: 'up{job="other",instance="b"}', values: 0x40}
      - {series: 'tensord_requests_total{job="tensord",code="OK"}', values: 0+1000x40}
      - series: tensord_requests_total{job="tensord",code="UNAVAILABLE"}
        values: 0+5x20 200+100x20
      - series: tensord_queue_duration_seconds_bucket{job="tensord",le="0.1"}
        values: 0+100x20 2050+50x20
      - {series: 'tensord_queue_duration_seconds_bucket{job="tensord",le="1"}', values: 0+100x40}
      - {series: 'tensord_queue_duration_seconds_bucket{job="tensord",le="+Inf"}', values: 0+100x40}
      - {series: 'tensord_memory_budget_bytes{instance="a"}', values: 100x40}
      - {series: 'tensord_reserved_bytes{instance="a"}', values: 70x20 95x20}
      - {series: 'tensord_models_failed{instance="a"}', values: 0x20 1x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="TensordDown"}', value: 1}
          - {labels: '{alertname="TensordRefusing"}', value: 1}
          - {labels: '{alertname="TensordQueueing"}', value: 1}
          - {labels: '{alertname="TensordBudgetNearlyUsed"}', value: 1}
          - {labels: '{alertname="TensordModelFailed"}', value: 1}
    alert_rule_test:
      - alertname: TensordDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: tensord, instance: a, severity: critical}
            exp_annotations: {summary: a is down or not ready}

  # The last pod goes away.
  - interval: 1m
    input_series:
      - {series: 'up{job="tensord",instance="a"}', values: 1x20 stale}
      - {series: 'up{job="other",instance="b"}', values: 1x40}
    alert_rule_test:
      - {alertname: TensordDown, eval_time: 20m, exp_alerts: []}
      - alertname: TensordDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: tensord, severity: critical}
            exp_annotations: {summary: Prometheus finds no tensord to scrape}
