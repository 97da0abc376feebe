# The test client. It calls through the Service, because a forwarded port closes when its pod
# is replaced.
apiVersion: v1
kind: Pod
metadata:
  name: client
spec:
  terminationGracePeriodSeconds: 0
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: client
      image: timbrel
      imagePullPolicy: IfNotPresent
      command: [sleep, infinity]
      workingDir: /tmp
      # Without a CPU request, busy servers would starve ghz and inflate the measured latency.
      resources:
        requests: {cpu: 200m}
      env:
        - {name: PATH, value: "/opt/timbrel/bin:/usr/bin:/bin:/tmp"}
        - {name: TIMBREL_SERVER, value: "recommend:50051"}
        - name: TIMBREL_TOKEN
          valueFrom: {secretKeyRef: {name: timbrel, key: admin-token}}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
  volumes:
    - {name: tmp, emptyDir: {}}
