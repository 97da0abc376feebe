apiVersion: apps/v1
kind: Deployment
metadata:
  name: groups
  labels: {tier: online}
spec:
  selector: {matchLabels: {app: groups}}
  template:
    metadata:
      labels: {app: groups, tier: online}
    spec:
      containers:
        - name: timbrel
          args: [groups]
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 512Mi}
          env:
            - name: TIMBREL_READ_TOKEN
              valueFrom: {secretKeyRef: {name: timbrel, key: read-token}}
            - name: TIMBREL_ADMIN_TOKEN
              valueFrom: {secretKeyRef: {name: timbrel, key: admin-token}}
---
apiVersion: v1
kind: Service
metadata:
  name: groups
spec:
  clusterIP: None
  selector: {app: groups}
  ports:
    - {name: grpc, port: 50051}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: groups
spec:
  selector: {matchLabels: {app: groups}}
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
