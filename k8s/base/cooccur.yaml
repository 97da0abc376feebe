apiVersion: apps/v1
kind: Deployment
metadata:
  name: cooccur
  labels: {tier: online}
spec:
  selector: {matchLabels: {app: cooccur}}
  template:
    metadata:
      labels: {app: cooccur, tier: online}
    spec:
      containers:
        - name: timbrel
          args: [cooccur]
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
  name: cooccur
spec:
  clusterIP: None
  selector: {app: cooccur}
  ports:
    - {name: grpc, port: 50051}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: cooccur
spec:
  selector: {matchLabels: {app: cooccur}}
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
