# Only the gateway may call Timbrel's pods...
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: internal
spec:
  podSelector: {matchLabels: {app.kubernetes.io/name: timbrel}}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {matchLabels: {app: recommend}}
      ports:
        - port: 50051
---
# ...and anyone with a token may call the gateway.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gateway
spec:
  podSelector: {matchLabels: {app: recommend}}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: 50051
        - port: 8051
