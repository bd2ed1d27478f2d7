# Each rule is quiet at first, and then fires. Run with: promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 30s
tests:
  - name: the lag passes its limit
    interval: 30s
    input_series:
      - series: 'firn_bucket_lag_seconds{job="firn",instance="a"}'
        values: "0+30x9"
      - series: 'firn_bucket_lag_limit_seconds{job="firn",instance="a"}'
        values: "60x9"
    alert_rule_test:
      - {alertname: FirnRecoveryPointStale, eval_time: 1m}
      - alertname: FirnRecoveryPointStale
        eval_time: 90s
        exp_alerts:
          - exp_labels: {job: firn, instance: a, severity: critical}
            exp_annotations: {summary: "a has records that have waited 1m 30s for the bucket"}
  - name: without restore points there is no limit
    interval: 30s
    input_series:
      - series: 'firn_bucket_lag_seconds{job="firn",instance="a"}'
        values: "0+30x9"
      - series: 'firn_bucket_lag_limit_seconds{job="firn",instance="a"}'
        values: "0x9"
    alert_rule_test:
      - {alertname: FirnRecoveryPointStale, eval_time: 4m}
  - name: one error passes, and many do not
    interval: 30s
    input_series:
      - series: 'firn_bucket_errors_total{job="firn",instance="a",operation="put"}'
        values: "0 1x14 2+1x20"
    alert_rule_test:
      - {alertname: FirnBucketErrors, eval_time: 7m}
      - alertname: FirnBucketErrors
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: firn, instance: a, severity: warning}
            exp_annotations: {summary: "Calls from a to the bucket keep failing"}
  - name: an election passes, and a lost quorum does not
    interval: 30s
    input_series:
      - series: 'firn_controller_known{job="firn",instance="a"}'
        values: "1 0 1 0 0 0"
    alert_rule_test:
      - {alertname: FirnNoController, eval_time: 30s}
      - alertname: FirnNoController
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: firn, severity: critical}
            exp_annotations: {summary: "firn has no controller, and takes no writes"}
  - name: a failover passes, and an outage does not
    interval: 30s
    input_series:
      - series: 'firn_partitions{job="firn",instance="a",state="below_min_isr"}'
        values: "0 4 0 4 4 4"
    alert_rule_test:
      - {alertname: FirnPartitionsUnavailable, eval_time: 30s}
      - alertname: FirnPartitionsUnavailable
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: firn, severity: critical}
            exp_annotations: {summary: "4 partitions of firn take no writes"}
  - name: a restart passes, and a lost replica does not
    interval: 30s
    input_series:
      - series: 'firn_partitions{job="firn",instance="a",state="under_replicated"}'
        values: "2x20"
    alert_rule_test:
      - {alertname: FirnUnderReplicated, eval_time: 2m}
      - alertname: FirnUnderReplicated
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: firn, severity: warning}
            exp_annotations: {summary: "2 partitions of firn lack a replica"}
  - name: a broker stays away
    interval: 30s
    input_series:
      - series: 'up{job="firn",instance="a"}'
        values: "1 0x9"
    alert_rule_test:
      - {alertname: FirnBrokerDown, eval_time: 1m}
      - alertname: FirnBrokerDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: firn, instance: a, severity: warning}
            exp_annotations: {summary: "a cannot be scraped"}
  - name: a replica stays out of service
    interval: 30s
    input_series:
      - series: 'firn_replicas_failed{job="firn",instance="a"}'
        values: "0 3x9"
    alert_rule_test:
      - {alertname: FirnReplicaFailed, eval_time: 1m}
      - alertname: FirnReplicaFailed
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: firn, instance: a, severity: warning}
            exp_annotations: {summary: "3 replicas on a are out of service"}
  - name: free space nears the reserve
    interval: 30s
    input_series:
      - series: 'firn_disk_free_bytes{job="firn",instance="a"}'
        values: "300 200 140x9"
      - series: 'firn_disk_reserve_bytes{job="firn",instance="a"}'
        values: "100x11"
    alert_rule_test:
      - {alertname: FirnDiskNearlyFull, eval_time: 1m}
      - alertname: FirnDiskNearlyFull
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: firn, instance: a, severity: critical}
            exp_annotations: {summary: "a is about to refuse producers"}
  - name: syncs stay slow
    interval: 30s
    input_series:
      - series: 'firn_sync_duration_seconds_bucket{job="firn",instance="a",le="0.1"}'
        values: "0x40"
      - series: 'firn_sync_duration_seconds_bucket{job="firn",instance="a",le="1"}'
        values: "0+9x40"
      - series: 'firn_sync_duration_seconds_bucket{job="firn",instance="a",le="+Inf"}'
        values: "0+9x40"
    alert_rule_test:
      - {alertname: FirnSlowSyncs, eval_time: 5m}
      - alertname: FirnSlowSyncs
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: firn, instance: a, severity: warning}
            exp_annotations: {summary: "Syncs on a are slow, and producers wait for them"}
  - name: a replay that gains is no cause
    interval: 30s
    input_series:
      - series: 'firn_consumer_lag{job="firn",instance="a",group="slow"}'
        values: "200000+100x60"
      - series: 'firn_consumer_lag{job="firn",instance="a",group="replay"}'
        values: "900000-100x60"
    alert_rule_test:
      - {alertname: FirnConsumerFallingBehind, eval_time: 10m}
      - alertname: FirnConsumerFallingBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: firn, instance: a, group: slow, severity: warning}
            exp_annotations: {summary: "The lag of group slow is large and growing"}
