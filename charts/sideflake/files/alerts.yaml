# Prometheus rules for sideflake. One cause pages once for a pool, however many pods and generators it stops.
#
# The chart edits this text in two ways, and you can too:
# - It replaces `docs/runbook.md` with the address at which your team reads that page.
# - It narrows the rules to one pool by replacing the matcher on `pool`, so each selector must spell that the same.
#
# It is one group, because each rule reads what those above it have just recorded. An alert gets the pool's
# `namespace`, which Alertmanager routes by.
groups:
  - name: sideflake
    rules:
      # The pool is the one that the target reported earlier, or else the one that the scrape job gives it.
      - record: pod:sideflake:beside_app
        expr: |
          group by (cluster, pool_namespace, pool, job, instance, namespace, pod) (
            last_over_time(sideflake_build_info{pool!=""}[6h])
            or on (cluster, job, instance, namespace, pod) up{pool!="", pool_namespace!=""}
          )
          and on (cluster, job, instance, namespace, pod) up
          unless on (cluster, job, instance, namespace, pod) last_over_time(sideflake_pulse_pod{pool!=""}[6h]) == 1

      # It lasts while the sidecar stays down. A pod whose start timed out on some trouble counts under that trouble.
      - record: pod:sideflake:restarting
        expr: |
          pod:sideflake:beside_app{pool!=""}
          and on (cluster, job, instance, namespace, pod) (
            changes(process_start_time_seconds[30m]) >= 3 and changes(process_start_time_seconds[10m]) > 0
            or up == 0 and on (cluster, job, instance, namespace, pod) last_over_time(pod:sideflake:restarting{pool!=""}[3m])
          )
          unless on (cluster, instance, namespace, pod) last_over_time(sideflake_trouble{pool!="", stopped="true"}[30m])

      - record: pod:sideflake:refusals
        expr: |
          sum by (cluster, pool_namespace, pool, instance, namespace, pod, generator, reason) (
            rate(sideflake_requests_refused_total{pool!="", reason!~"bad_request|unknown_generator"}[2m])
          ) > 0

      # A trouble is urgent if it never heals by itself; or if IDs have stopped, or what the pod has reserved lasts under
      # half of lease_duration. It then stays urgent for as long as it lasts.
      # After those come refusals that go on with no trouble to explain them, and a space that is nearly spent.
      - record: pod:sideflake:stopping
        expr: |
          group by (cluster, pool_namespace, pool, instance, namespace, pod, generator, cause) (
            sideflake_trouble{pool!="", cause=~"pool_missing|pool_copied|counter_frozen|exhausted"}
            or sideflake_trouble{pool!="", cause!="unknown_generator", stopped="true"}
            or sideflake_trouble{pool!="", generator=""} and on (cluster, instance, namespace, pod) (
              (sideflake_lease_remaining_seconds{pool!=""} > 0) < sideflake_lease_duration_seconds{pool!=""} / 2
            )
            or sideflake_trouble{pool!="", cause!="unknown_generator"} and on (cluster, instance, namespace, pod, generator) (
              pod:sideflake:refusals{pool!=""}
              or sideflake_counter_buffered{pool!=""} < rate(sideflake_ids_issued_total{pool!=""}[5m])
                * ignoring (generator) group_left () sideflake_lease_duration_seconds{pool!=""} / 2
            )
            or sideflake_trouble{pool!=""} and on (cluster, instance, namespace, pod, generator, cause)
              last_over_time(pod:sideflake:stopping{pool!=""}[3m])
            or label_replace(label_replace(
              pod:sideflake:refusals{pool!=""} and pod:sideflake:refusals{pool!=""} offset 2m
              unless on (cluster, instance, namespace, pod, generator) last_over_time(sideflake_trouble{pool!=""}[5m]),
              "cause", "refusing", "", ""), "cause", "$1", "reason", "(exhausted)")
            or label_replace(sideflake_space_used_ratio{pool!=""} > 0.95, "cause", "exhausted", "", "")
          )

      # It keeps firing through the kubelet's longest wait between two starts, in which a pod reports nothing.
      - alert: SideflakeIdsStopping
        expr: |
          count by (cluster, pool_namespace, pool, cause) (
            group by (cluster, pool_namespace, pool, cause, instance) (pod:sideflake:stopping{pool!=""})
          )
        for: 1m
        keep_firing_for: 6m
        labels: &page
          severity: critical
          namespace: "{{ $labels.pool_namespace }}"
        annotations:
          summary: &cause >-
            {{ $cause := $labels.cause }}
            {{- if eq $cause "store" }}Sidecars cannot reach the API server.
            {{- else if eq $cause "redis" }}Sidecars cannot use Redis.
            {{- else if eq $cause "forbidden" }}The API server denies sidecars a right.
            {{- else if eq $cause "unusable" }}Sidecars cannot use what the pool has stored.
            {{- else if eq $cause "pool_missing" }}The pool is missing, so no new pod can start.
            {{- else if eq $cause "pool_copied" }}The pool was restored from a backup, or copied.
            {{- else if eq $cause "pool_full" }}No machine ID is free.
            {{- else if eq $cause "key_lost" }}The pool's key is missing or wrong.
            {{- else if eq $cause "counter_frozen" }}A counter is frozen.
            {{- else if eq $cause "exhausted" }}A generator has used 95% of its IDs, or more.
            {{- else if eq $cause "clock" }}A clock is wrong.
            {{- else if eq $cause "refusing" }}Sidecars keep refusing valid requests, as under overload.
            {{- else if eq $cause "unknown_generator" }}An app names a generator that the pool lacks.
            {{- else if eq $cause "bad_request" }}An app keeps sending malformed requests.
            {{- else if eq $cause "lease_changed" }}Something deleted or rewrote the pool's Leases.
            {{- end }}
          description: >-
            {{ $pods := printf "pod:sideflake:stopping{cluster=%q, pool_namespace=%q, pool=%q, cause=%q}"
            $labels.cluster $labels.pool_namespace $labels.pool $labels.cause -}}
            IDs of pool {{ $labels.pool }} have stopped, or will, in {{ $value }} of its pods
            {{- with query $pods }}{{ with sortByLabel "pod" . | first }}, such as
            {{ .Labels.namespace }}/{{ or .Labels.pod .Labels.instance }}{{ end }}{{ end }}.
            {{- with printf "group by (generator) (%s)" $pods | query }}{{ range sortByLabel "generator" . }}
            {{- with .Labels.generator }} Generator {{ . }} is affected.{{ end }}{{ end }}{{ end }}
          runbook_url: &steps docs/runbook.md#{{ $labels.cause }}

      - alert: SideflakeRestarting
        expr: |
          count by (cluster, pool_namespace, pool) (
            group by (cluster, pool_namespace, pool, instance) (pod:sideflake:restarting{pool!=""})
          )
        keep_firing_for: 6m
        labels: *page
        annotations:
          summary: A sidecar keeps restarting, and its app gets no IDs meanwhile.
          description: >-
            The sidecar restarted three times in 30 minutes in {{ $value }} of the pods of pool {{ $labels.pool }}
            {{- with printf "pod:sideflake:restarting{cluster=%q, pool_namespace=%q, pool=%q}"
            $labels.cluster $labels.pool_namespace $labels.pool | query }}{{ with sortByLabel "pod" . | first }}, such as
            {{ .Labels.namespace }}/{{ or .Labels.pod .Labels.instance }}{{ end }}{{ end }}.
          runbook_url: docs/runbook.md#restarting

      # Each pod must have had the ID both 2 minutes ago and in the last 90 seconds, which proves an
      # overlap. The last sample of a pod that handed its ID on cannot pass, however long it lingers.
      # Counting by `instance` first makes a pod that two jobs scrape count once.
      - record: machine_id:sideflake:holders
        expr: |
          count by (cluster, pool_namespace, pool, machine_id) (
            count_values by (cluster, pool_namespace, pool, instance) ("machine_id",
              (sideflake_machine_id{pool!=""} >= 0) == sideflake_machine_id{pool!=""} offset 2m
              and sideflake_lease_remaining_seconds{pool!=""} > 0
              and timestamp(sideflake_machine_id{pool!=""}) > time() - 90
            )
          )

      - alert: SideflakeDuplicateMachineId
        expr: |
          count by (cluster, pool_namespace, pool) (machine_id:sideflake:holders{pool!=""} > 1)
        labels: *page
        annotations:
          summary: Two running sidecars use one machine ID, and may be issuing the same IDs.
          description: >-
            In pool {{ $labels.pool }}, these machine IDs are used twice:
            {{- range printf "machine_id:sideflake:holders{cluster=%q, pool_namespace=%q, pool=%q} > 1"
            $labels.cluster $labels.pool_namespace $labels.pool | query | sortByLabel "machine_id" }}
            {{ .Labels.machine_id }}{{ end }}.
          runbook_url: docs/runbook.md#duplicate

      # Clocks have a warning of their own, which comes sooner.
      - record: pod:sideflake:troubled
        expr: |
          group by (cluster, pool_namespace, pool, instance, namespace, pod, cause) (
            sideflake_trouble{pool!="", cause!="clock"}
            or label_replace(
              rate(sideflake_requests_refused_total{pool!="", reason=~"bad_request|unknown_generator"}[5m]) > 0,
              "cause", "$1", "reason", "(.+)")
            or label_replace(
              increase(sideflake_lease_operations_total{pool!="", operation=~"recreate|quarantine|take_back", result="ok"}[30m]) > 0,
              "cause", "lease_changed", "", "")
          )

      - alert: SideflakeTrouble
        expr: |
          count by (cluster, pool_namespace, pool, cause) (
            group by (cluster, pool_namespace, pool, cause, instance) (pod:sideflake:troubled{pool!=""})
          )
          unless on (cluster, pool_namespace, pool, cause) pod:sideflake:stopping{pool!=""}
        for: 10m
        labels: &warning
          severity: warning
          namespace: "{{ $labels.pool_namespace }}"
        annotations:
          summary: *cause
          description: >-
            This concerns {{ $value }} of the pods of pool {{ $labels.pool }}
            {{- with printf "pod:sideflake:troubled{cluster=%q, pool_namespace=%q, pool=%q, cause=%q}"
            $labels.cluster $labels.pool_namespace $labels.pool $labels.cause | query }}
            {{- with sortByLabel "pod" . | first }}, such as
            {{ .Labels.namespace }}/{{ or .Labels.pod .Labels.instance }}{{ end }}{{ end }}.
          runbook_url: *steps

      - record: pod:sideflake:down
        expr: |
          pod:sideflake:beside_app{pool!=""} and on (cluster, job, instance, namespace, pod) up == 0
          unless pod:sideflake:restarting{pool!=""}

      - alert: SideflakeDown
        expr: |
          count by (cluster, pool_namespace, pool) (
            group by (cluster, pool_namespace, pool, instance) (pod:sideflake:down{pool!=""})
          )
        for: 6m
        labels: *warning
        annotations:
          summary: A sidecar does not answer Prometheus, so other alerts miss it.
          description: >-
            The sidecar is down or out of reach in {{ $value }} of the pods of pool {{ $labels.pool }}
            {{- with printf "pod:sideflake:down{cluster=%q, pool_namespace=%q, pool=%q}"
            $labels.cluster $labels.pool_namespace $labels.pool | query }}{{ with sortByLabel "pod" . | first }}, such as
            {{ .Labels.namespace }}/{{ or .Labels.pod .Labels.instance }}{{ end }}{{ end }}.
          runbook_url: docs/runbook.md#down

      # With no app running either, no series is left, so it looks back. Narrowed to one pool, `absent` never forgets.
      - alert: SideflakePulsePodMissing
        expr: |
          (
            group by (cluster, pool_namespace, pool) (last_over_time(sideflake_pulse_needed{pool!=""}[6h]) == 1)
            unless max by (cluster, pool_namespace, pool) (sideflake_pulse_needed{pool!=""}) == 0
            unless on (cluster, pool_namespace, pool) sideflake_pulse_pod{pool!=""} == 1
          )
          or on (pool_namespace, pool) absent(sideflake_build_info{pool!=""})
        for: 10m
        labels: *warning
        annotations:
          summary: A pool's pulse pod is gone, or Prometheus cannot reach it.
          description: >-
            While no app runs, pool {{ $labels.pool }} cannot tell a quiet time from a restore of etcd.
          runbook_url: docs/runbook.md#pulse_pod

      # The count of holders is exact, but misses machine IDs that killed pods left reserved. The probes
      # see those, but are a sample: taking 1/sqrt(n) off their share allows for two standard errors.
      - alert: SideflakePoolFilling
        expr: |
          count by (cluster, pool_namespace, pool) (
            group by (cluster, pool_namespace, pool, instance) (sideflake_lease_held{pool!=""} == 1)
          )
          / max by (cluster, pool_namespace, pool) (sideflake_pool_size{pool!=""}) > 0.8
          or
          sum by (cluster, pool_namespace, pool) (increase(sideflake_pool_probes_total{pool!="", state!="free"}[30m]))
          / sum by (cluster, pool_namespace, pool) (increase(sideflake_pool_probes_total{pool!=""}[30m]))
          > 0.8 + 1 / sqrt(sum by (cluster, pool_namespace, pool) (increase(sideflake_pool_probes_total{pool!=""}[30m])))
        for: 15m
        labels: *warning
        annotations:
          summary: A pool is running out of machine IDs.
          description: >-
            About {{ $value | humanizePercentage }} of the machine IDs of pool {{ $labels.pool }} are taken.
          runbook_url: docs/runbook.md#pool_full

      - alert: SideflakeSpaceFilling
        expr: |
          max by (cluster, pool_namespace, pool, generator) (sideflake_space_used_ratio{pool!=""}) > 0.75 <= 0.95
        for: 15m
        labels: *warning
        annotations:
          summary: A generator has used three quarters of its IDs.
          description: >-
            Generator {{ $labels.generator }} of pool {{ $labels.pool }} has used {{ $value | humanizePercentage }} of them.
          runbook_url: docs/runbook.md#exhausted

      # The gauge is good to about a second, hence the lower bound.
      - record: pod:sideflake:wrong_clock
        expr: |
          group by (cluster, pool_namespace, pool, instance, namespace, pod) (
            abs(sideflake_clock_skew_seconds{pool!=""}) > clamp_min(sideflake_max_clock_skew_seconds{pool!=""} / 2, 1.5)
            or increase(sideflake_clock_backward_jumps_total{pool!=""}[20m]) > 0
            or increase(sideflake_clock_forward_jumps_total{pool!=""}[20m]) > 0
          )

      - alert: SideflakeClockWrong
        expr: |
          count by (cluster, pool_namespace, pool) (pod:sideflake:wrong_clock{pool!=""})
          unless on (cluster, pool_namespace, pool) pod:sideflake:stopping{pool!="", cause="clock"}
        for: 5m
        labels: *warning
        annotations:
          summary: A node's clock has jumped, or differs from the API server's by over half of max_clock_skew.
          description: >-
            This concerns {{ $value }} of the pods of pool {{ $labels.pool }}
            {{- with printf "pod:sideflake:wrong_clock{cluster=%q, pool_namespace=%q, pool=%q}"
            $labels.cluster $labels.pool_namespace $labels.pool | query }}{{ with sortByLabel "pod" . | first }}, such as
            {{ .Labels.namespace }}/{{ or .Labels.pod .Labels.instance }}{{ end }}{{ end }}.
          runbook_url: docs/runbook.md#clock

      - alert: SideflakeStoreDoubted
        expr: |
          time() - max by (cluster, pool_namespace, pool) (sideflake_last_doubt_timestamp_seconds{pool!=""} > 0) < 1800
        labels: *warning
        annotations:
          summary: etcd may have been restored, so counters skip ahead.
          description: >-
            The sidecars of pool {{ $labels.pool }} noticed it {{ $value | humanizeDuration }} ago.
          runbook_url: docs/runbook.md#restored
