apiVersion: apps/v1
kind: Deployment
metadata:
  name: feature
  labels: {tier: online}
spec:
  selector: {matchLabels: {app: feature}}
  template:
    metadata:
      labels: {app: feature, tier: online}
    spec:
      containers:
        - name: timbrel
          args: [feature]
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 1Gi}
          env:
            - name: TIMBREL_SERVICE_TOKEN
              valueFrom: {secretKeyRef: {name: timbrel, key: service-token}}
---
apiVersion: v1
kind: Service
metadata:
  name: feature
spec:
  clusterIP: None
  selector: {app: feature}
  ports:
    - {name: grpc, port: 50051}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: feature
spec:
  selector: {matchLabels: {app: feature}}
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
