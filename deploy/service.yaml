# For metrics and webhooks.
apiVersion: v1
kind: Service
metadata:
  name: reconciler
  namespace: reconciler-system
  labels: {app.kubernetes.io/name: reconciler}
spec:
  selector: {app.kubernetes.io/name: reconciler}
  ports:
    - {name: http, port: 8080, targetPort: http}
