# Two replicas of each online service, so that draining a node interrupts none.
# A component, not a field of the overlay, so that the autoscaling component can override it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
replicas:
  - {name: recommend, count: 2}
  - {name: feature, count: 2}
  - {name: concept, count: 2}
  - {name: index, count: 2}
  - {name: cooccur, count: 2}
  - {name: groups, count: 2}
