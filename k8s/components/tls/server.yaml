apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      containers:
        - name: timbrel
          env:
            - {name: TIMBREL_TLS_CERT, value: /etc/tls/tls.crt}
            - {name: TIMBREL_TLS_KEY, value: /etc/tls/tls.key}
          volumeMounts:
            - {name: tls, mountPath: /etc/tls, readOnly: true}
      volumes:
        - {name: tls, secret: {secretName: timbrel-tls, defaultMode: 288}} # 0440
