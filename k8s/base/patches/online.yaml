# The services that serve Recommend, which restart without failing a call.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  template:
    spec:
      # The sleep below, then 25 s to drain in-flight calls.
      terminationGracePeriodSeconds: 65
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app.kubernetes.io/name: timbrel}}
          # With the hash, a rollout spreads its new pods regardless of where the old ones are.
          matchLabelKeys: [app, pod-template-hash]
      containers:
        - name: timbrel
          lifecycle:
            # Exceeds the maximum connection age (27 to 33 s), so that clients have reconnected.
            preStop: {sleep: {seconds: 35}}
