# Timbrel on your own Kafka and S3. Replace every value that contains `example`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: timbrel
resources:
  - ../../base
components:
  - replicas
  # - ../../components/autoscaling
  # - ../../components/backups
  # - ../../components/prometheus
  # - ../../components/tls
  # - ../../components/training
images:
  - {name: timbrel, newName: registry.example.com/timbrel, newTag: 0.2.0}
patches:
  - path: kafka-client.yaml
    target: {kind: Deployment, name: catalog|mapper|reducer}
configMapGenerator:
  - name: timbrel
    behavior: merge
    literals:
      - TIMBREL_BLOBS=s3://example-bucket/timbrel
      # Comma-separated prefixes under which clients may reference audio by URL.
      - TIMBREL_AUDIO_ROOTS=s3://example-music
      - AWS_REGION=us-east-1
      # - AWS_ENDPOINT=https://s3.example.com
      - TIMBREL_KAFKA_BROKERS=kafka.example.com:9093
      - TIMBREL_KAFKA_PROTOCOL=SASL_SSL
      - TIMBREL_KAFKA_USERNAME=timbrel
      - TIMBREL_KAFKA_REPLICATION=3
      # For a private CA, whose certificate is the Secret's key kafka-ca.crt:
      # - TIMBREL_KAFKA_TLS_CA=/etc/kafka/ca.crt
