# Prometheus alert rules. They expect the workers to be scraped as the job "penstock".
groups:
  - name: penstock
    rules:
      - alert: PenstockWorkerDown
        expr: up{job="penstock"} == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: The worker at {{ $labels.instance }} does not answer.
      # These two pass on the workers' own verdict. To leave a reason out, add a matcher such as {reason!="stopped"}.
      - alert: PenstockConnectorDown
        expr: max by (connector, reason) (penstock_health_reason) == 2
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.connector }} is down: {{ $labels.reason }}. Its health has the cause and the cure.'
      - alert: PenstockConnectorWarning
        expr: max by (connector, reason) (penstock_health_reason) == 1
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.connector }} needs a look: {{ $labels.reason }}. Its health has the cause and the cure.'
      - alert: PenstockSpillFilling
        expr: penstock_spilled_bytes / penstock_spill_limit_bytes > 0.8
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: The worker at {{ $labels.instance }} has used {{ $value | humanizePercentage }} of spill.max.bytes.
      - alert: PenstockMainThreadBlocked
        expr: max_over_time(penstock_event_loop_delay_seconds[5m]) > 2
        labels: { severity: warning }
        annotations:
          summary: The worker at {{ $labels.instance }} froze for {{ $value | humanizeDuration }}, and may lose its tasks.
