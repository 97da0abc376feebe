apiVersion: apps/v1
kind: Deployment
metadata:
  name: concept
  labels: {tier: online}
spec:
  selector: {matchLabels: {app: concept}}
  template:
    metadata:
      labels: {app: concept, tier: online}
    spec:
      containers:
        - name: timbrel
          args: [concept]
          resources:
            requests: {cpu: 250m, memory: 128Mi}
            limits: {memory: 512Mi}
          env:
            - name: TIMBREL_SERVICE_TOKEN
              valueFrom: {secretKeyRef: {name: timbrel, key: service-token}}
---
apiVersion: v1
kind: Service
metadata:
  name: concept
spec:
  clusterIP: None
  selector: {app: concept}
  ports:
    - {name: grpc, port: 50051}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: concept
spec:
  selector: {matchLabels: {app: concept}}
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
