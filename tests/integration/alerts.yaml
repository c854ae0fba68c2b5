# For `promtool test rules`. test_chart.py puts the rules of the rendered PrometheusRule beside it.
rule_files: [rules.yaml]
tests:
  - name: an interrupted job alerts for a while, and a drained worker never
    interval: 1m
    input_series:
      - {series: 'workerpool_worker_exits_total{namespace="a", pool="hurt", cause="interrupted"}', values: 0x4 1x30}
      - {series: 'workerpool_worker_exits_total{namespace="a", pool="fine", cause="drained"}', values: 0+5x35}
    alert_rule_test:
      - {alertname: WorkerPoolJobsInterrupted, eval_time: 4m}
      - alertname: WorkerPoolJobsInterrupted
        eval_time: 6m
        exp_alerts:
          - exp_labels: {namespace: a, pool: hurt, severity: warning}
            exp_annotations:
              summary: Workers of a/hurt were stopped in the middle of a job.
              description: The pool's DrainHealthy condition names the cause and the fix.
      - {alertname: WorkerPoolJobsInterrupted, eval_time: 25m}

  - name: the oldest job is judged by its own pool's target
    interval: 1m
    input_series:
      - {series: 'workerpool_oldest_wait_seconds{namespace="a", pool="urgent"}', values: 120x10}
      - {series: 'workerpool_target_wait_seconds{namespace="a", pool="urgent"}', values: 30x10}
      - {series: 'workerpool_oldest_wait_seconds{namespace="a", pool="patient"}', values: 900x10}
      - {series: 'workerpool_target_wait_seconds{namespace="a", pool="patient"}', values: 600x10}
    alert_rule_test:
      - {alertname: WorkerPoolJobsWaitingTooLong, eval_time: 4m}
      - alertname: WorkerPoolJobsWaitingTooLong
        eval_time: 6m
        exp_alerts:
          - exp_labels: {namespace: a, pool: urgent, severity: warning}
            exp_annotations:
              summary: A job of a/urgent has waited 2m 0s.
              description: Look at the pool's ScalingLimited condition, and at whether its pods can start.

  - name: new dead letters alert, and old ones do not
    interval: 1m
    input_series:
      - {series: 'workerpool_dead_letters{namespace="a", pool="failing"}', values: 7x4 10x30}
      - {series: 'workerpool_dead_letters{namespace="a", pool="purged"}', values: 50x4 0x30}
    alert_rule_test:
      - {alertname: WorkerPoolDeadLettersGrowing, eval_time: 4m}
      - alertname: WorkerPoolDeadLettersGrowing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {namespace: a, pool: failing, severity: warning}
            exp_annotations:
              summary: Dead letters of a/failing have grown by 3 in 15 minutes.
              description: The workers gave up on these jobs. Look at their logs.
      - {alertname: WorkerPoolDeadLettersGrowing, eval_time: 25m}

  - name: a blind source alerts through a failover, and a short outage does not
    interval: 1m
    input_series:
      - {series: 'workerpool_source_reachable{namespace="a", pool="blind", instance="1"}', values: 0x2 stale}
      - {series: 'workerpool_source_reachable{namespace="a", pool="blind", instance="2"}', values: _x3 0x7}
      - {series: 'workerpool_source_reachable{namespace="a", pool="blip", instance="2"}', values: 1x3 0x6}
    alert_rule_test:
      - alertname: WorkerPoolSourceUnreachable
        eval_time: 6m
        exp_alerts:
          - exp_labels: {namespace: a, pool: blind, severity: critical}
            exp_annotations:
              summary: The queue of a/blind cannot be read.
              description: The size holds, whatever the load. The pool's SourceReachable condition names the cause.

  - name: a stalled rollout alerts until it is put right
    interval: 1m
    input_series:
      - {series: 'workerpool_stalled{namespace="a", pool="broken"}', values: 0 1x4 0x4}
    alert_rule_test:
      - alertname: WorkerPoolStalled
        eval_time: 4m
        exp_alerts:
          - exp_labels: {namespace: a, pool: broken, severity: warning}
            exp_annotations:
              summary: The rollout of a/broken is stalled.
              description: The pool's Stalled condition names the cause and the fix.
      - {alertname: WorkerPoolStalled, eval_time: 7m}

  - name: a shard with no leader alerts, and a standby does not
    interval: 1m
    input_series:
      - {series: 'workerpool_leader{job="sound", instance="1"}', values: 1x100}
      - {series: 'workerpool_leader{job="sound", instance="2"}', values: 0x100}
      - {series: 'workerpool_leader{job="gone", instance="3"}', values: 1x2 stale}
    alert_rule_test:
      - {alertname: WorkerPoolOperatorDown, eval_time: 5m}
      - alertname: WorkerPoolOperatorDown
        eval_time: 9m
        exp_alerts:
          - exp_labels: {job: gone, severity: critical}
            exp_annotations: &down
              summary: No WorkerPool operator is leading.
              description: Workers carry on at their present size, but nothing scales or rolls out.

  - name: so does having no operator at all
    interval: 1m
    alert_rule_test:
      - alertname: WorkerPoolOperatorDown
        eval_time: 6m
        exp_alerts:
          - {exp_labels: {severity: critical}, exp_annotations: *down}
