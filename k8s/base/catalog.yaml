apiVersion: apps/v1
kind: Deployment
metadata:
  name: catalog
  labels: {tier: state}
spec:
  # Never add replicas: a second catalog on the same volume refuses to start.
  replicas: 1
  strategy: {type: Recreate}
  selector: {matchLabels: {app: catalog}}
  template:
    metadata:
      labels: {app: catalog, tier: state}
    spec:
      containers:
        - name: timbrel
          args: [catalog]
          resources:
            requests: {cpu: 500m, memory: 384Mi}
            limits: {memory: 2Gi}
          env:
            - name: TIMBREL_READ_TOKEN
              valueFrom: {secretKeyRef: {name: timbrel, key: read-token}}
            - name: TIMBREL_ADMIN_TOKEN
              valueFrom: {secretKeyRef: {name: timbrel, key: admin-token}}
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - {name: data, persistentVolumeClaim: {claimName: catalog}}
---
# Not headless: the name must resolve while the pod is down, or gRPC backs off for minutes.
apiVersion: v1
kind: Service
metadata:
  name: catalog
spec:
  selector: {app: catalog}
  ports:
    - {name: grpc, port: 50051}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: catalog
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 20Gi}}
