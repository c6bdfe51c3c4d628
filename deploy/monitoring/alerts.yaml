# Every dispatcher reports all queues, so their gauges are combined with max, never with sum.
groups:
  - name: hookrun
    rules:
      - alert: HookrunQueueStalled
        expr: >-
          max by (queue) (hookrun_queue_wait_seconds) > 600
          or max by (queue) (hookrun_queue_wait_seconds) > 0 and max by (queue) (hookrun_queue_executors) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Runs of the queue {{ $labels.queue }} wait, and its executors are missing or far behind.

      - alert: HookrunRouteBackingOff
        expr: max(hookrun_routes_troubled{state="backing-off"}) > 0
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: The endpoint of a route is failing, and its runs wait. `hookrun doctor` names it.

      - alert: HookrunRefusalsRising
        # Scanners cause not_found all day.
        expr: >-
          sum by (outcome) (rate(hookrun_requests_total{refused="true", outcome!="not_found"}[5m]))
          > scalar(sum(rate(hookrun_requests_total{outcome!~"not_found|unknown_url"}[5m]))) * 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of requests are refused as {{ $labels.outcome }}. `hookrun trigger activity` says why.

      - alert: HookrunRunsFailed
        expr: >-
          max by (queue) (hookrun_runs{state="failed"})
          > (max by (queue) (hookrun_runs{state="failed"} offset 30m) or 0 * max by (queue) (hookrun_runs))
        labels: {severity: warning}
        annotations:
          summary: More runs of the queue {{ $labels.queue }} have failed for good. They stay until retried or discarded.

      - alert: HookrunMemoryHigh
        expr: max(hookrun_redis_memory_used_bytes / (hookrun_redis_memory_max_bytes > 0)) > 0.75
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Redis is over 75% full. From 80%, the largest triggers get 503.

      - alert: HookrunArchiveAway
        expr: min(hookrun_archive_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A dispatcher cannot use the archive, so older runs wait and Redis fills up. `hookrun doctor` says why.

      - alert: HookrunPacksDamaged
        expr: max(hookrun_archive_damaged_packs) > 0
        labels: {severity: critical}
        annotations:
          summary: Packs of the archive are damaged or missing, and their runs cannot be read. `hookrun doctor` names them.

      - alert: HookrunBackupOld
        # Before the first backup the age is NaN, so this stays silent.
        expr: min(hookrun_backup_age_seconds) > 2 * 86400
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The last `hookrun backup` is over two days old.

      - alert: HookrunUnavailable
        expr: min(hookrun_redis_up) == 0 or absent(hookrun_leases_total) or absent(hookrun_request_duration_seconds_count)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A service cannot use Redis, or no ingress or no dispatcher is being scraped.
