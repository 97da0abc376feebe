apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: kafka
spec:
  serviceName: kafka
  selector: {matchLabels: {app: kafka}}
  template:
    metadata:
      labels: {app: kafka}
    spec:
      containers:
        - name: server
          image: apache/kafka:4.4.0
          # Run java directly, because the image's start script writes to the root file system.
          command:
            - sh
            - -ec
            - |
              java kafka.tools.StorageTool format --standalone --ignore-formatted \
                --cluster-id timbrelTrialCluster00A --config /config/kafka.properties
              exec java kafka.Kafka /config/kafka.properties
          env:
            - {name: CLASSPATH, value: /opt/kafka/libs/*}
            - name: JDK_JAVA_OPTIONS
              value: -Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Dlog4j2.level=INFO
          resources:
            requests: {cpu: 100m, memory: 384Mi}
            limits: {memory: 1Gi}
          readinessProbe:
            tcpSocket: {port: 9092}
            periodSeconds: 5
          volumeMounts:
            - {name: config, mountPath: /config}
      volumes:
        - {name: config, configMap: {name: kafka}}
---
apiVersion: v1
kind: Service
metadata:
  name: kafka
spec:
  selector: {app: kafka}
  ports:
    - {name: kafka, port: 9092}
