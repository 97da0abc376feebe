# TLS on every gRPC port and on the page. The Secret timbrel-tls holds tls.crt, tls.key and ca.crt.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: server.yaml
    target: {kind: Deployment, labelSelector: "tier in (online, state)"}
configMapGenerator:
  # Not in the patch, so that the CronJobs get it in whatever order the components are listed.
  - name: timbrel
    behavior: merge
    literals: [TIMBREL_TLS_CA=/etc/tls/ca.crt]
