# For the Prometheus operator in the namespace `monitoring`, and Grafana's dashboard sidecar.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - scrape.yaml
  - alerts.yaml
configMapGenerator:
  - name: timbrel-dashboard
    files: [timbrel.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels: {grafana_dashboard: "1"}
