apiVersion: apps/v1
kind: Deployment
metadata:
  name: index
  labels: {tier: online}
spec:
  selector: {matchLabels: {app: index}}
  template:
    metadata:
      labels: {app: index, tier: online}
    spec:
      containers:
        - name: timbrel
          args: [index]
          resources:
            requests: {cpu: 500m, memory: 128Mi}
            limits: {memory: 1Gi}
          env:
            - name: TIMBREL_SERVICE_TOKEN
              valueFrom: {secretKeyRef: {name: timbrel, key: service-token}}
---
apiVersion: v1
kind: Service
metadata:
  name: index
spec:
  clusterIP: None
  selector: {app: index}
  ports:
    - {name: grpc, port: 50051}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: index
spec:
  selector: {matchLabels: {app: index}}
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
