apiVersion: apps/v1
kind: Deployment
metadata:
  name: mapper
  labels: {tier: batch}
spec:
  selector: {matchLabels: {app: mapper}}
  template:
    metadata:
      labels: {app: mapper, tier: batch}
    spec:
      # The pause container then reaps the decoder processes that a cancelled task orphans.
      shareProcessNamespace: true
      containers:
        - name: timbrel
          args: [mapper]
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 2Gi}
