# docs/alerts.md has the runbook for each alert.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: timbrel
spec:
  groups:
    - name: timbrel
      rules:
        - alert: TimbrelPodDown
          expr: up{container="timbrel"} == 0
          for: 5m
          labels: {severity: warning}
          annotations: {summary: "{{ $labels.pod }} cannot be scraped."}

        - alert: TimbrelGatewayDown
          expr: absent(up{container="timbrel", app="recommend"} == 1)
          for: 2m
          labels: {severity: critical}
          annotations: {summary: No gateway is running.}

        # Bad audio and unknown ids are client errors, and are excluded.
        - alert: TimbrelCallsFailing
          expr: |
            sum by (namespace) (rate(timbrel_calls_total{
              method=~"RecommendService/.*",
              reason=~"INTERNAL|UNAVAILABLE|STORAGE_FAILED|CORRUPT_DATA|DEADLINE_EXCEEDED"}[5m]))
            / sum by (namespace) (rate(timbrel_calls_total{method=~"RecommendService/.*"}[5m]))
            > 0.01
          for: 5m
          labels: {severity: critical}
          annotations: {summary: More than 1% of Recommend calls fail.}

        # The gauge is the last call's outcome, so recent failures show that it is still current.
        - alert: TimbrelDependencyDown
          expr: timbrel_dependency_up == 0 and increase(timbrel_dependency_failures_total[4m]) > 0
          for: 5m
          labels: {severity: warning}
          annotations: {summary: "{{ $labels.pod }} cannot use {{ $labels.dependency }}."}

        - alert: TimbrelOverloaded
          expr: sum by (namespace, app) (rate(timbrel_calls_total{reason="OVERLOADED"}[5m])) > 0.1
          for: 10m
          labels: {severity: warning}
          annotations: {summary: "{{ $labels.app }} is refusing calls."}

        - alert: TimbrelSearchSlow
          expr: |
            histogram_quantile(0.99, sum by (namespace, le) (
              rate(timbrel_call_seconds_bucket{method="IndexService/Search"}[5m]))) > 0.25
          for: 10m
          labels: {severity: warning}
          annotations: {summary: The slowest 1% of index searches take more than 250 ms.}

        - alert: TimbrelReplicaStale
          expr: rate(timbrel_refresh_failures_total[5m]) > 0
          for: 10m
          labels: {severity: warning}
          annotations: {summary: "{{ $labels.pod }} cannot follow the catalogue."}

        - alert: TimbrelReplicaWithoutModel
          expr: timbrel_model_loaded{app=~"recommend|concept|index|cooccur"} == 0
          for: 15m
          labels: {severity: warning}
          annotations: {summary: "{{ $labels.pod }} has no trained model."}

        - alert: TimbrelBackupOld
          expr: time() - max by (namespace) (timbrel_backup_created_seconds{app="catalog"}) > 36 * 3600
          for: 1h
          labels: {severity: warning}
          annotations: {summary: The blob store has no backup from the last 36 hours.}

        - alert: TimbrelBlobStoreConflict
          expr: timbrel_blob_store_conflict == 1
          for: 1m
          labels: {severity: critical}
          annotations: {summary: "{{ $labels.pod }} does not own the blob store, and refuses changes."}

        - alert: TimbrelModelOld
          expr: |
            time() - max by (namespace) (timbrel_model_created_seconds) > 7 * 86400
            and max by (namespace) (timbrel_index_songs{kind="fresh"})
              > 0.1 * max by (namespace) (timbrel_index_songs{kind="trained"})
          for: 1h
          labels: {severity: info}
          annotations: {summary: A tenth of the songs have changed since the model was trained.}

        # The second operand detects a new series' first failure, which increase() misses.
        - alert: TimbrelJobFailed
          expr: |
            increase(timbrel_jobs_total{state="failed"}[15m]) > 0
            or (timbrel_jobs_total{state="failed"}
              unless last_over_time(timbrel_jobs_total{state="failed"}[1h] offset 15m))
          labels: {severity: warning}
          annotations: {summary: "A job of the kind {{ $labels.kind }} failed."}

        - alert: TimbrelTasksStuck
          expr: timbrel_task_lag > 0 and changes(timbrel_task_lag[15m]) == 0
          for: 5m
          labels: {severity: warning}
          annotations: {summary: "No {{ $labels.role }} has finished a task for 20 minutes."}
