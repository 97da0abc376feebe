# Needs the metrics API for the services, and KEDA and the prometheus component for the workers.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - services.yaml
  - workers.yaml
patches:
  # Otherwise each apply would reset the autoscaler's count to the overlay's.
  - target: {kind: Deployment, name: recommend|feature|concept|index|cooccur}
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: any}
      spec: {replicas: null}
