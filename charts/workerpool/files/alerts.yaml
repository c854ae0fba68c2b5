# A plain Prometheus rule file. Each rule drops the operator's own labels, so that a failover starts no new alert.
groups:
  - name: workerpool
    rules:
      - alert: WorkerPoolJobsInterrupted
        expr: |
          sum by (namespace, pool) (
            increase(workerpool_worker_exits_total{cause=~"interrupted|killed_at_deadline"}[15m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: Workers of {{ $labels.namespace }}/{{ $labels.pool }} were stopped in the middle of a job.
          description: The pool's DrainHealthy condition names the cause and the fix.

      - alert: WorkerPoolJobsWaitingTooLong
        expr: |
          max by (namespace, pool) (workerpool_oldest_wait_seconds)
            > clamp_min(3 * max by (namespace, pool) (workerpool_target_wait_seconds), 60)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A job of {{ $labels.namespace }}/{{ $labels.pool }} has waited {{ $value | humanizeDuration }}.
          description: Look at the pool's ScalingLimited condition, and at whether its pods can start.

      - alert: WorkerPoolDeadLettersGrowing
        expr: |
          max by (namespace, pool) (workerpool_dead_letters)
            - min by (namespace, pool) (min_over_time(workerpool_dead_letters[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Dead letters of {{ $labels.namespace }}/{{ $labels.pool }} have grown by {{ $value }} in 15 minutes.
          description: The workers gave up on these jobs. Look at their logs.

      - alert: WorkerPoolSourceUnreachable
        expr: max by (namespace, pool) (workerpool_source_reachable) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The queue of {{ $labels.namespace }}/{{ $labels.pool }} cannot be read.
          description: The size holds, whatever the load. The pool's SourceReachable condition names the cause.

      - alert: WorkerPoolStalled
        expr: max by (namespace, pool) (workerpool_stalled) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The rollout of {{ $labels.namespace }}/{{ $labels.pool }} is stalled.
          description: The pool's Stalled condition names the cause and the fix.

      - alert: WorkerPoolOperatorDown
        # Also an operator that has vanished within the hour while another shard carries on.
        expr: |
          max by (job) (max_over_time(workerpool_leader[1h])) unless max by (job) (workerpool_leader) == 1
            or absent(max_over_time(workerpool_leader[1h]))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No WorkerPool operator is leading.
          description: Workers carry on at their present size, but nothing scales or rolls out.
