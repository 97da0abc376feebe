# A daily backup to the blob store, which keeps the newest seven.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - cronjob.yaml
