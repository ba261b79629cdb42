rule_files: [../../../../charts/sideflake/files/alerts.yaml]
evaluation_interval: 30s
tests:
  - name: an outage at the default lease_duration warns, then pages, before the span ends
    interval: 1m
    input_series:
      - {series: 'sideflake_lease_remaining_seconds{pool="p", pod="a"}', values: 600-60x10 0x10}
      - {series: 'sideflake_lease_needed{pool="p", pod="a"}', values: 1x20}
      - {series: 'sideflake_lease_duration_seconds{pool="p", pod="a"}', values: 600x20}
      - {series: 'sideflake_clock_skew_seconds{pool="p", pod="a"}', values: 0x20}
    alert_rule_test:
      - {alertname: SideflakeRenewalsFailing, eval_time: 3m, exp_alerts: []}
      - alertname: SideflakeRenewalsFailing
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: warning, pool: p, pod: a}
            exp_annotations:
              summary: A sidecar cannot renew its Lease.
              description: a has missed two renewals or more. Its span lasts another 6m 0s.
      - {alertname: SideflakeSpanRunningOut, eval_time: 6m, exp_alerts: []}
      - alertname: SideflakeSpanRunningOut
        eval_time: 7m30s
        exp_alerts:
          - exp_labels: {severity: critical, pool: p, pod: a}
            exp_annotations:
              summary: A sidecar is about to run out of reserved time.
              description: a stops issuing time-based IDs in 3m 0s, unless it renews its Lease.
      - {alertname: SideflakeNoLease, eval_time: 9m, exp_alerts: []}
      - alertname: SideflakeNoLease
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, pool: p, pod: a}
            exp_annotations:
              summary: A sidecar has no usable machine ID.
              description: a cannot issue time-based IDs. If it is new, its app cannot start.

  - name: with a lease_duration of a day, eight hours left is already late
    interval: 1m
    input_series:
      - {series: 'sideflake_lease_remaining_seconds{pool="p", pod="a"}', values: 29100-60x5}
      - {series: 'sideflake_lease_duration_seconds{pool="p", pod="a"}', values: 86400x5}
    alert_rule_test:
      - alertname: SideflakeSpanRunningOut
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, pool: p, pod: a}
            exp_annotations:
              summary: A sidecar is about to run out of reserved time.
              description: a stops issuing time-based IDs in 8h 0m 0s, unless it renews its Lease.

  - name: healthy at 2s, at a day, with a clock 14s ahead, and while starting
    interval: 1m
    input_series:
      - {series: 'sideflake_lease_remaining_seconds{pool="short"}', values: 0.7x20}
      - {series: 'sideflake_lease_duration_seconds{pool="short"}', values: 2x20}
      - {series: 'sideflake_clock_skew_seconds{pool="short"}', values: 0x20}
      - {series: 'sideflake_lease_remaining_seconds{pool="long"}', values: 78000-60x20}
      - {series: 'sideflake_lease_duration_seconds{pool="long"}', values: 86400x20}
      - {series: 'sideflake_clock_skew_seconds{pool="long"}', values: 0x20}
      - {series: 'sideflake_lease_remaining_seconds{pool="ahead"}', values: 40x20}
      - {series: 'sideflake_lease_duration_seconds{pool="ahead"}', values: 60x20}
      - {series: 'sideflake_clock_skew_seconds{pool="ahead"}', values: 14x20}
      - {series: 'sideflake_lease_remaining_seconds{pool="starting"}', values: 0 540x19}
      - {series: 'sideflake_lease_duration_seconds{pool="starting"}', values: 600x20}
      - {series: 'sideflake_clock_skew_seconds{pool="starting"}', values: 0x20}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 20m, exp_samples: []}

  - name: a pod that takes only codes has no machine ID and a large stock, and is healthy
    interval: 1m
    input_series:
      - {series: 'sideflake_lease_needed{pool="p", instance="a"}', values: 0x20}
      - {series: 'sideflake_lease_held{pool="p", instance="a"}', values: 0x20}
      - {series: 'sideflake_machine_id{pool="p", instance="a"}', values: -1x20}
      - {series: 'sideflake_lease_remaining_seconds{pool="p", instance="a"}', values: 0x20}
      - {series: 'sideflake_lease_duration_seconds{pool="p", instance="a"}', values: 600x20}
      - {series: 'sideflake_clock_skew_seconds{pool="p", instance="a"}', values: 0x20}
      - {series: 'sideflake_pool_size{pool="p", instance="a"}', values: 1x20}
      - {series: 'sideflake_counter_buffered{pool="p", instance="a", generator="code"}', values: 22000-60x20}
      - {series: 'sideflake_counter_lead_seconds{pool="p", instance="a", generator="code"}', values: 3000-60x20}
      - {series: 'sideflake_ids_issued_total{pool="p", instance="a", generator="code"}', values: 0+60x20}
      - {series: 'sideflake_counter_reservations_total{pool="p", instance="a", generator="code", result="ok"}', values: 1x20}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 20m, exp_samples: []}
