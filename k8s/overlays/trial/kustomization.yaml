# Timbrel with one Kafka broker and one S3 server of its own, small enough for a laptop.
# Neither is replicated, and the broker has no authentication: not for production.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: timbrel
resources:
  - ../../base
  - kafka.yaml
  - storage.yaml
  - network.yaml
images:
  - {name: timbrel, newTag: dev}
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/resources/requests/cpu, value: 50m}
  - path: server.yaml
    target: {kind: StatefulSet}
configMapGenerator:
  - name: timbrel
    behavior: merge
    literals:
      - TIMBREL_KAFKA_BROKERS=kafka:9092
      - TIMBREL_KAFKA_PARTITIONS=6
      - TIMBREL_BLOBS=s3://timbrel
      - AWS_ENDPOINT=http://storage:8333
      - AWS_ALLOW_HTTP=true
      - AWS_REGION=us-east-1
  - name: kafka
    files: [kafka.properties]
