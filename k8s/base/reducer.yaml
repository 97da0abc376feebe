apiVersion: apps/v1
kind: Deployment
metadata:
  name: reducer
  labels: {tier: batch}
spec:
  selector: {matchLabels: {app: reducer}}
  template:
    metadata:
      labels: {app: reducer, tier: batch}
    spec:
      containers:
        - name: timbrel
          args: [reducer]
          resources:
            requests: {cpu: 500m, memory: 384Mi}
            limits: {memory: 2Gi}
