apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: timbrel
spec:
  selector: {matchLabels: {app.kubernetes.io/name: timbrel}}
  podTargetLabels: [app]
  podMetricsEndpoints:
    - {port: metrics, interval: 15s}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: metrics
spec:
  podSelector: {matchLabels: {app.kubernetes.io/name: timbrel}}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
      ports:
        - port: 9090
