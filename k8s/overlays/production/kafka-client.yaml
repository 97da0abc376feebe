# Kafka's credentials, for the three roles that use it.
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
            - name: TIMBREL_KAFKA_PASSWORD
              valueFrom: {secretKeyRef: {name: timbrel, key: kafka-password, optional: true}}
          volumeMounts:
            - {name: kafka, mountPath: /etc/kafka, readOnly: true}
      volumes:
        - name: kafka
          secret:
            secretName: timbrel
            optional: true
            items: [{key: kafka-ca.crt, path: ca.crt}]
