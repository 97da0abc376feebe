apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: kafka
spec:
  podSelector: {matchLabels: {app: kafka}}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchExpressions: [{key: app, operator: In, values: [catalog, mapper, reducer]}]
      ports:
        - port: 9092
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: storage
spec:
  podSelector: {matchLabels: {app: storage}}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {matchLabels: {app.kubernetes.io/name: timbrel}}
      ports:
        - port: 8333
---
# Egress is limited to this namespace and DNS.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: egress
spec:
  podSelector: {matchLabels: {app.kubernetes.io/name: timbrel}}
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector: {}
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
