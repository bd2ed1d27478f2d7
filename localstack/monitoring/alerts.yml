# Prometheus rules for Firn. Scrape each cluster as a job whose name starts with "firn".
# docs/monitoring.md says what to do about each.
groups:
  - name: firn
    rules:
      - alert: FirnRecoveryPointStale
        expr: firn_bucket_lag_seconds > (firn_bucket_lag_limit_seconds > 0)
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has records that have waited {{ $value | humanizeDuration }} for the bucket"
      - alert: FirnBucketErrors
        expr: sum by (job, instance) (rate(firn_bucket_errors_total[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Calls from {{ $labels.instance }} to the bucket keep failing"
      - alert: FirnNoController
        expr: max by (job) (firn_controller_known) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} has no controller, and takes no writes"
      - alert: FirnPartitionsUnavailable
        expr: max by (job) (firn_partitions{state="below_min_isr"}) > 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} partitions of {{ $labels.job }} take no writes"
      - alert: FirnUnderReplicated
        expr: max by (job) (firn_partitions{state="under_replicated"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} partitions of {{ $labels.job }} lack a replica"
      - alert: FirnBrokerDown
        expr: up{job=~"firn.*"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
      - alert: FirnReplicaFailed
        expr: firn_replicas_failed > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} replicas on {{ $labels.instance }} are out of service"
      - alert: FirnDiskNearlyFull
        expr: firn_disk_free_bytes < 1.5 * firn_disk_reserve_bytes
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is about to refuse producers"
      - alert: FirnSlowSyncs
        expr: histogram_quantile(0.99, rate(firn_sync_duration_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Syncs on {{ $labels.instance }} are slow, and producers wait for them"
      - alert: FirnConsumerFallingBehind
        expr: firn_consumer_lag > 100000 and deriv(firn_consumer_lag[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The lag of group {{ $labels.group }} is large and growing"
