apiVersion: batch/v1
kind: CronJob
metadata:
  name: train
spec:
  schedule: "0 3 * * 0"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 1
      template:
        metadata:
          labels: {app: train, app.kubernetes.io/name: timbrel}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            seccompProfile: {type: RuntimeDefault}
          # A client: it starts the job, which runs in the catalog, and waits for its result.
          containers:
            - name: client
              image: timbrel
              imagePullPolicy: IfNotPresent
              command: [timbrel]
              args: [train]
              envFrom:
                - configMapRef: {name: timbrel}
              env:
                - {name: TIMBREL_SERVER, value: "recommend:50051"}
                - name: TIMBREL_TOKEN
                  valueFrom: {secretKeyRef: {name: timbrel, key: admin-token}}
              resources:
                requests: {cpu: 50m, memory: 128Mi}
                limits: {memory: 256Mi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: tls, mountPath: /etc/tls, readOnly: true}
          volumes:
            # For the tls component.
            - name: tls
              secret:
                secretName: timbrel-tls
                optional: true
                items: [{key: ca.crt, path: ca.crt}]
