rule_files: [../../../../charts/sideflake/files/alerts.yaml]
evaluation_interval: 30s
tests:
  - name: two pods see a copy, which is one alert until it is recovered
    interval: 1m
    input_series:
      - {series: 'sideflake_pool_record_copy{pool_namespace="shop", pool="p", pod="a"}', values: 1x4 0x3}
      - {series: 'sideflake_pool_record_copy{pool_namespace="shop", pool="p", pod="b"}', values: 1x4 0x3}
      - {series: 'sideflake_pool_record_copy{pool_namespace="shop", pool="q", pod="c"}', values: 0x8}
    alert_rule_test:
      - alertname: SideflakePoolIsCopy
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, pool_namespace: shop, pool: p}
            exp_annotations:
              summary: A pool was restored from a backup, or copied.
              description: Sidecars of pool p claim and reserve nothing until `sideflake recover` has run.
      - {alertname: SideflakePoolIsCopy, eval_time: 6m, exp_alerts: []}

  - name: a doubt shows for half an hour, and not again for a pod that starts later
    interval: 1m
    input_series:
      - {series: 'sideflake_last_doubt_timestamp_seconds{pool_namespace="shop", pool="p", pod="a"}', values: 0x4 300x40}
      - {series: 'sideflake_last_doubt_timestamp_seconds{pool_namespace="shop", pool="p", pod="b"}', values: _x38 300x6}
    alert_rule_test:
      - {alertname: SideflakeStoreDoubted, eval_time: 3m, exp_alerts: []}
      - alertname: SideflakeStoreDoubted
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, pool_namespace: shop, pool: p}
            exp_annotations:
              summary: A pool's store was out of reach, or rolled back.
              description: A silence of the pulse of pool p ended 2m 0s ago.
      - {alertname: SideflakeStoreDoubted, eval_time: 40m, exp_alerts: []}

  - name: a running pod skips, and a later gap in its scrapes is no new skip
    interval: 1m
    input_series:
      - {series: 'sideflake_skips_total{pool_namespace="shop", pool="p", generator="row", capped="false"}', values: 0x40 1x40 _x10 1x40}
      - {series: 'sideflake_skips_total{pool_namespace="shop", pool="p", generator="row", capped="true"}', values: 0x130}
    alert_rule_test:
      - {alertname: SideflakeCounterSkipped, eval_time: 10m, exp_alerts: []}
      - alertname: SideflakeCounterSkipped
        eval_time: 42m
        exp_alerts:
          - exp_labels: {severity: info, namespace: shop, pool_namespace: shop, pool: p, generator: row}
            exp_annotations:
              summary: A counter skipped ahead.
              description: Generator row of pool p left a gap, in case its store was rolled back.
      - {alertname: SideflakeSkipCapped, eval_time: 42m, exp_alerts: []}
      - {alertname: SideflakeCounterSkipped, eval_time: 120m, exp_alerts: []}

  - name: a new pod makes a capped skip before its first scrape
    interval: 1m
    input_series:
      - {series: 'sideflake_skips_total{pool_namespace="shop", pool="p", generator="pin", capped="true"}', values: _x5 1x40}
    alert_rule_test:
      - alertname: SideflakeSkipCapped
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, pool_namespace: shop, pool: p, generator: pin}
            exp_annotations:
              summary: A counter had no room to skip far enough.
              description: Generator pin of pool p may repeat IDs if its store was rolled back.
      - {alertname: SideflakeSkipCapped, eval_time: 40m, exp_alerts: []}

  - name: a Role without the pulse warns, but not while an upgrade is about to mend it
    interval: 1m
    input_series:
      - {series: 'sideflake_pulse_left_out{pool_namespace="shop", pool="p", instance="a"}', values: 1x20}
      - {series: 'sideflake_pulse_left_out{pool_namespace="shop", pool="p", instance="b"}', values: 0x20}
      - {series: 'sideflake_pulse_left_out{pool_namespace="shop", pool="q", instance="c"}', values: 1x3 0x17}
    alert_rule_test:
      - {alertname: SideflakePulseLeftOut, eval_time: 3m, exp_alerts: []}
      - alertname: SideflakePulseLeftOut
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, pool_namespace: shop, pool: p}
            exp_annotations:
              summary: Sidecars may not use their pool's pulse.
              description: 1 of the sidecars of pool p would not notice a restore of etcd.
