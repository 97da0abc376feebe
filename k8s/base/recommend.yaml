apiVersion: apps/v1
kind: Deployment
metadata:
  name: recommend
  labels: {tier: online}
spec:
  selector: {matchLabels: {app: recommend}}
  template:
    metadata:
      labels: {app: recommend, tier: online}
    spec:
      containers:
        - name: timbrel
          args: [recommend, --page-port=8051]
          resources:
            requests: {cpu: "1", memory: 384Mi}
            limits: {memory: 1Gi}
          env:
            - name: TIMBREL_READ_TOKEN
              valueFrom: {secretKeyRef: {name: timbrel, key: read-token}}
            - name: TIMBREL_ADMIN_TOKEN
              valueFrom: {secretKeyRef: {name: timbrel, key: admin-token}}
            - name: TIMBREL_SERVICE_TOKEN
              valueFrom: {secretKeyRef: {name: timbrel, key: service-token}}
---
# For clients. Each connection goes to one replica, and is renewed every 30 s.
apiVersion: v1
kind: Service
metadata:
  name: recommend
spec:
  selector: {app: recommend}
  ports:
    - {name: grpc, port: 50051, appProtocol: grpc}
    - {name: page, port: 8051}
---
# Headless, for client-side load balancing, which Timbrel's client uses.
apiVersion: v1
kind: Service
metadata:
  name: recommend-replicas
spec:
  clusterIP: None
  selector: {app: recommend}
  ports:
    - {name: grpc, port: 50051}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: recommend
spec:
  selector: {matchLabels: {app: recommend}}
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
