# For `promtool test rules`. Each case has series that must fire, and others that must not.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'up{container="timbrel", app="index", pod="index-a"}', values: 1 0x20}
      - {series: 'up{container="timbrel", app="recommend", pod="recommend-a"}', values: 1x10 stale}
      - {series: 'up{container="other", pod="other-a"}', values: 0x20}
    alert_rule_test:
      - {alertname: TimbrelPodDown, eval_time: 3m}
      - alertname: TimbrelPodDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, container: timbrel, app: index, pod: index-a}
            exp_annotations: {summary: index-a cannot be scraped.}
      - {alertname: TimbrelGatewayDown, eval_time: 10m}
      - alertname: TimbrelGatewayDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No gateway is running.}

  - interval: 1m
    input_series:
      - series: timbrel_calls_total{namespace="a", method="RecommendService/Recommend", reason="OK"}
        values: 0+600x20
      - series: timbrel_calls_total{namespace="a", method="RecommendService/Recommend", reason="UNAVAILABLE"}
        values: 0+12x20
      - series: timbrel_calls_total{namespace="b", method="RecommendService/Recommend", reason="NOT_AUDIO"}
        values: 0+600x20
      - {series: 'timbrel_calls_total{namespace="a", app="feature", reason="OVERLOADED"}', values: 0+60x20}
      - {series: 'timbrel_calls_total{namespace="a", app="index", reason="OVERLOADED"}', values: 0 500x20}
    alert_rule_test:
      - alertname: TimbrelCallsFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: a}
            exp_annotations: {summary: More than 1% of Recommend calls fail.}
      - alertname: TimbrelOverloaded
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: a, app: feature}
            exp_annotations: {summary: feature is refusing calls.}

  - interval: 1m
    input_series:
      - {series: 'timbrel_call_seconds_bucket{namespace="a", method="IndexService/Search", le="0.25"}', values: 0+90x20}
      - {series: 'timbrel_call_seconds_bucket{namespace="a", method="IndexService/Search", le="0.5"}', values: 0+100x20}
      - {series: 'timbrel_call_seconds_bucket{namespace="a", method="IndexService/Search", le="+Inf"}', values: 0+100x20}
      - {series: 'timbrel_call_seconds_bucket{namespace="b", method="IndexService/Search", le="0.25"}', values: 0+100x20}
      - {series: 'timbrel_call_seconds_bucket{namespace="b", method="IndexService/Search", le="+Inf"}', values: 0+100x20}
      - {series: 'timbrel_refresh_failures_total{pod="index-a"}', values: 0+60x20}
      - {series: 'timbrel_refresh_failures_total{pod="index-b"}', values: 0 30x20}
    alert_rule_test:
      - alertname: TimbrelSearchSlow
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: a}
            exp_annotations: {summary: The slowest 1% of index searches take more than 250 ms.}
      - alertname: TimbrelReplicaStale
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, pod: index-a}
            exp_annotations: {summary: index-a cannot follow the catalogue.}

  # The tests' clock starts in 1970: a and b were trained 8 days before that.
  - interval: 1m
    input_series:
      - {series: 'timbrel_model_created_seconds{namespace="a"}', values: -691200+0x70}
      - {series: 'timbrel_model_created_seconds{namespace="b"}', values: -691200+0x70}
      - {series: 'timbrel_model_created_seconds{namespace="c"}', values: 0x70}
      - {series: 'timbrel_index_songs{namespace="a", kind="trained"}', values: 1000x70}
      - {series: 'timbrel_index_songs{namespace="b", kind="trained"}', values: 1000x70}
      - {series: 'timbrel_index_songs{namespace="c", kind="trained"}', values: 1000x70}
      - {series: 'timbrel_index_songs{namespace="a", kind="fresh"}', values: 200x70}
      - {series: 'timbrel_index_songs{namespace="b", kind="fresh"}', values: 10x70}
      - {series: 'timbrel_index_songs{namespace="c", kind="fresh"}', values: 200x70}
    alert_rule_test:
      - alertname: TimbrelModelOld
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: info, namespace: a}
            exp_annotations: {summary: A tenth of the songs have changed since the model was trained.}

  - interval: 1m
    input_series:
      - {series: 'timbrel_jobs_total{kind="train", state="failed"}', values: _x5 1x35 2x10}
      - {series: 'timbrel_jobs_total{kind="add", state="succeeded"}', values: 0+1x50}
      - {series: 'timbrel_task_lag{role="mapper"}', values: 500-1x50}
      - {series: 'timbrel_task_lag{role="reducer"}', values: 0 6x25 0x25}
    alert_rule_test:
      - alertname: TimbrelJobFailed
        eval_time: 7m
        exp_alerts: &failed
          - exp_labels: {severity: warning, kind: train, state: failed}
            exp_annotations: {summary: A job of the kind train failed.}
      - {alertname: TimbrelJobFailed, eval_time: 30m}
      - {alertname: TimbrelJobFailed, eval_time: 45m, exp_alerts: *failed}
      - alertname: TimbrelTasksStuck
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, role: reducer}
            exp_annotations: {summary: No reducer has finished a task for 20 minutes.}
      - {alertname: TimbrelTasksStuck, eval_time: 50m}

  - interval: 1m
    input_series:
      - {series: 'timbrel_blob_store_conflict{pod="catalog-a"}', values: 1x5 0x5}
      - {series: 'timbrel_blob_store_conflict{pod="index-a"}', values: 0x10}
    alert_rule_test:
      - alertname: TimbrelBlobStoreConflict
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, pod: catalog-a}
            exp_annotations: {summary: "catalog-a does not own the blob store, and refuses changes."}
      - {alertname: TimbrelBlobStoreConflict, eval_time: 8m}

  # kafka keeps failing, index has recovered, and catalog failed once and was not called again.
  - interval: 1m
    input_series:
      - {series: 'timbrel_dependency_up{pod="a", dependency="kafka"}', values: 0x20}
      - {series: 'timbrel_dependency_failures_total{pod="a", dependency="kafka"}', values: 0+1x20}
      - {series: 'timbrel_dependency_up{pod="a", dependency="index"}', values: 0x5 1x15}
      - {series: 'timbrel_dependency_failures_total{pod="a", dependency="index"}', values: 0+1x20}
      - {series: 'timbrel_dependency_up{pod="a", dependency="catalog"}', values: 1x3 0x17}
      - {series: 'timbrel_dependency_failures_total{pod="a", dependency="catalog"}', values: 0x3 1x17}
      - {series: 'timbrel_model_loaded{app="index", pod="index-a"}', values: 0x20}
      - {series: 'timbrel_model_loaded{app="index", pod="index-b"}', values: 0x5 1x15}
      - {series: 'timbrel_model_loaded{app="feature", pod="feature-a"}', values: 0x20}
    alert_rule_test:
      - alertname: TimbrelDependencyDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, pod: a, dependency: kafka}
            exp_annotations: {summary: a cannot use kafka.}
      - alertname: TimbrelReplicaWithoutModel
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, app: index, pod: index-a}
            exp_annotations: {summary: index-a has no trained model.}

  # a was backed up two days before the tests' clock starts, and b one day before.
  - interval: 1m
    input_series:
      - {series: 'timbrel_backup_created_seconds{namespace="a", app="catalog"}', values: -172800+0x70}
      - {series: 'timbrel_backup_created_seconds{namespace="a", app="index"}', values: 0x70}
      - {series: 'timbrel_backup_created_seconds{namespace="b", app="catalog"}', values: -86400+0x70}
    alert_rule_test:
      - alertname: TimbrelBackupOld
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: a}
            exp_annotations: {summary: The blob store has no backup from the last 36 hours.}
