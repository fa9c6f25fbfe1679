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
      - alert: PenstockTaskFailed
        expr: sum by (connector) (penstock_failed_tasks) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: A task of {{ $labels.connector }} has failed. Its trace starts with what to do.
      - alert: PenstockTaskStalled
        expr: max by (connector) (penstock_waiting_seconds) > 300
        labels: { severity: critical }
        annotations:
          summary: A task of {{ $labels.connector }} has waited for five minutes. Its status says what for.
      - alert: PenstockLagging
        expr: max by (connector) (penstock_lag_seconds) > 300
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.connector }} is {{ $value | humanizeDuration }} behind.'
      - alert: PenstockBadRecords
        expr: sum by (connector) (increase(penstock_bad_records_total[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.connector }} has met records that it cannot write. Look at its dead letters.'
      - alert: PenstockRebalancing
        expr: sum by (connector) (increase(penstock_rebalances_total[15m])) > 10 * sum by (connector) (penstock_tasks)
        labels: { severity: warning }
        annotations:
          summary: The tasks of {{ $labels.connector }} keep losing their partitions.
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
