# An OpenShift Template. It is processed by reconciler, so it works on plain Kubernetes too.
apiVersion: template.openshift.io/v1
kind: Template
metadata:
  name: cache
parameters:
  - {name: MEMORY, value: 32mb}
  - {name: PASSWORD, generate: expression, from: "[a-zA-Z0-9]{24}"}
objects:
  - apiVersion: v1
    kind: Secret
    metadata:
      name: cache
    stringData:
      password: ${PASSWORD}
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: cache
    spec:
      replicas: 1
      selector:
        matchLabels: {app: cache}
      template:
        metadata:
          labels: {app: cache}
        spec:
          containers:
            - name: redis
              image: redis:7.4-alpine
              args: [--requirepass, $(PASSWORD), --maxmemory, "${MEMORY}", --save, ""]
              env:
                - name: PASSWORD
                  valueFrom:
                    secretKeyRef: {name: cache, key: password}
              ports:
                - {name: redis, containerPort: 6379}
              readinessProbe:
                tcpSocket: {port: redis}
  - apiVersion: v1
    kind: Service
    metadata:
      name: cache
    spec:
      selector: {app: cache}
      ports:
        - {name: redis, port: 6379}
