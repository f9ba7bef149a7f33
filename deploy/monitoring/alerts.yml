groups:
  - name: tensord
    rules:
      - alert: TensordDown
        expr: up{job="tensord"} == 0 or tensord_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is down or not ready"

      # With no pod there is no target, and so no series for the rule above.
      - alert: TensordDown
        expr: absent(up{job="tensord"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Prometheus finds no tensord to scrape

      - alert: TensordRefusing
        expr: |
          sum by (job) (rate(tensord_requests_total{code="UNAVAILABLE"}[5m]))
            / sum by (job) (rate(tensord_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of requests are refused; add replicas or memory

      - alert: TensordQueueing
        expr: |
          histogram_quantile(0.99,
            sum by (job, le) (rate(tensord_queue_duration_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Requests wait over 250 ms for a worker; add replicas or CPUs

      - alert: TensordBudgetNearlyUsed
        expr: avg_over_time(tensord_reserved_bytes[5m]) / tensord_memory_budget_bytes > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses over 80% of its memory budget"

      - alert: TensordModelFailed
        expr: tensord_models_failed > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A model failed to load on {{ $labels.instance }}; see `tensorctl models`"
