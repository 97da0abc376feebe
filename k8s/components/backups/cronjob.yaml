apiVersion: batch/v1
kind: CronJob
metadata:
  name: backup
spec:
  schedule: "0 2 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 3
      template:
        metadata:
          labels: {app: backup, app.kubernetes.io/name: timbrel}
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
              args: [backups, create, --keep=7]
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
