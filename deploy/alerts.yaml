# Example Prometheus rules. List this file under `rule_files`, or put its `groups` in the `spec`
# of a PrometheusRule. Replicas tell only of their own apps, so each rule takes the maximum.
groups:
  - name: reconciler
    rules:
      - alert: ReconcilerDown
        expr: absent(reconciler_config_valid)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No reconciler is being scraped.
      - alert: ReconcilerClusterUnreachable
        expr: max by (cluster) (reconciler_cluster_connected) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No replica can work in cluster {{ $labels.cluster }}."
      - alert: ReconcilerConfigBad
        expr: reconciler_config_valid == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs on its last good config, and could not start again."
      - alert: ReconcilerAppFailing
        expr: max by (app, cluster) (reconciler_app_failed) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.app }} fails in {{ $labels.cluster }}. See `reconciler status`."
      - alert: ReconcilerAppBlocked
        expr: max by (app, cluster) (reconciler_app_blocked) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.app }} waits for a dependency in {{ $labels.cluster }}."
      - alert: ReconcilerChangesHeld
        expr: max by (app, cluster) (reconciler_app_held_changes unless reconciler_app_paused == 1) > 0
        for: 4h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.app }} holds {{ $value }} changes in {{ $labels.cluster }}."
      - alert: ReconcilerPauseForgotten
        expr: max by (app, cluster) (reconciler_app_paused) == 1
        for: 24h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.app }} has been paused for a day in {{ $labels.cluster }}."
      - alert: ReconcilerDriftLeft
        expr: max by (app, cluster) (reconciler_app_drifted_objects) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} objects of {{ $labels.app }} differ from Git in {{ $labels.cluster }}."
      - alert: ReconcilerFight
        expr: max by (app, cluster) (reconciler_app_fights) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Another writer keeps undoing the repairs of {{ $labels.app }} in {{ $labels.cluster }}."
