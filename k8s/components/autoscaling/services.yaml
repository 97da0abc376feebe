apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: recommend
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: recommend}
  minReplicas: 2
  maxReplicas: 16
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: feature
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: feature}
  minReplicas: 2
  maxReplicas: 16
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: concept
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: concept}
  minReplicas: 2
  maxReplicas: 16
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: index
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: index}
  minReplicas: 2
  maxReplicas: 16
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: cooccur
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: cooccur}
  minReplicas: 2
  maxReplicas: 16
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}
