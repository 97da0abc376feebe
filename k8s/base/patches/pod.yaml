# The pod settings shared by all roles.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      automountServiceAccountToken: false
      # A Service called timbrel-something would otherwise set TIMBREL_* variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: timbrel
          image: timbrel
          imagePullPolicy: IfNotPresent
          command:
            [timbrel, run, --host=0.0.0.0, --port=50051, --probe-port=8081, --metrics-port=9090]
          ports:
            - {name: metrics, containerPort: 9090}
          envFrom:
            - configMapRef: {name: timbrel}
          # Optional, for clusters that give pods an identity in the blob store.
          env:
            - name: AWS_ACCESS_KEY_ID
              valueFrom: {secretKeyRef: {name: timbrel, key: s3-access-key, optional: true}}
            - name: AWS_SECRET_ACCESS_KEY
              valueFrom: {secretKeyRef: {name: timbrel, key: s3-secret-key, optional: true}}
          startupProbe:
            grpc: {port: 8081, service: liveness}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          readinessProbe:
            grpc: {port: 8081}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            grpc: {port: 8081, service: liveness}
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        # Uploads, downloaded models and a reducer's input.
        - {name: tmp, emptyDir: {}}
