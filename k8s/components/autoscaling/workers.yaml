# Scale the workers on task lag. Workers beyond TIMBREL_KAFKA_PARTITIONS would be idle.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: mapper
spec:
  scaleTargetRef: {name: mapper}
  minReplicaCount: 1
  maxReplicaCount: 24
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus-operated.monitoring:9090
        query: sum(timbrel_task_lag{namespace="timbrel", role="mapper"})
        threshold: "8"
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: reducer
spec:
  scaleTargetRef: {name: reducer}
  minReplicaCount: 1
  maxReplicaCount: 24
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus-operated.monitoring:9090
        query: sum(timbrel_task_lag{namespace="timbrel", role="reducer"})
        threshold: "2"
