apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: storage
spec:
  serviceName: storage
  selector: {matchLabels: {app: storage}}
  template:
    metadata:
      labels: {app: storage}
    spec:
      containers:
        - name: server
          image: chrislusf/seaweedfs:4.18
          # SeaweedFS's native protocols are unauthenticated, so only S3 is exposed outside the pod.
          command:
            - weed
            - server
            - -dir=/data
            - -ip=127.0.0.1
            - -master.peers=none
            - -master.telemetry=false
            - -master.volumeSizeLimitMB=1024
            - -volume.max=32
            - -s3
            - -s3.ip.bind=0.0.0.0
            - -s3.iam=false
            - -s3.port.iceberg=0
          env:
            - {name: WEED_MASTER_VOLUME_GROWTH_COPY_1, value: "1"}
            - {name: GOMEMLIMIT, value: 768MiB}
            - name: AWS_ACCESS_KEY_ID
              valueFrom: {secretKeyRef: {name: timbrel, key: s3-access-key}}
            - name: AWS_SECRET_ACCESS_KEY
              valueFrom: {secretKeyRef: {name: timbrel, key: s3-secret-key}}
          resources:
            requests: {cpu: 100m, memory: 512Mi}
            limits: {memory: 1Gi}
          # Creates the bucket, so that the pod is not ready before the bucket exists.
          startupProbe:
            exec:
              command:
                - sh
                - -c
                - >-
                  printf 's3.bucket.create -name timbrel\ns3.bucket.list\n'
                  | timeout 10 weed shell -master=127.0.0.1:9333 | grep -q 'timbrel.*size'
            periodSeconds: 3
            timeoutSeconds: 15
            failureThreshold: 40
          readinessProbe:
            tcpSocket: {port: 8333}
            periodSeconds: 5
---
apiVersion: v1
kind: Service
metadata:
  name: storage
spec:
  selector: {app: storage}
  ports:
    - {name: s3, port: 8333}
