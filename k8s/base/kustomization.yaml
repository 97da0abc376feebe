# Every role, without Kafka or a blob store: deploy one of the overlays.
#
# No scalable Deployment sets `replicas`, so applying again keeps what `kubectl scale` set.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs: {app.kubernetes.io/name: timbrel}
    includeSelectors: true
resources:
  - namespace.yaml
  - recommend.yaml
  - feature.yaml
  - concept.yaml
  - index.yaml
  - cooccur.yaml
  - groups.yaml
  - catalog.yaml
  - mapper.yaml
  - reducer.yaml
  - network.yaml
patches:
  - path: patches/pod.yaml
    target: {kind: Deployment}
  - path: patches/online.yaml
    target: {kind: Deployment, labelSelector: tier=online}
configMapGenerator:
  - name: timbrel
    literals:
      - TIMBREL_FEATURE_SERVER=dns:///feature:50051
      - TIMBREL_CONCEPT_SERVER=dns:///concept:50051
      - TIMBREL_INDEX_SERVER=dns:///index:50051
      - TIMBREL_COOCCUR_SERVER=dns:///cooccur:50051
      - TIMBREL_GROUPS_SERVER=dns:///groups:50051
      - TIMBREL_CATALOG_SERVER=dns:///catalog:50051
      # The default is the node's core count. Here each pod uses one core: scale by replicas.
      - TIMBREL_WORKERS=1
