apiVersion: reconciler.dev/v1
kind: Router
metadata:
  name: edge
spec:
  replicas: 2
---
apiVersion: route.openshift.io/v1
kind: Route
metadata:
  name: web
spec:
  host: shop.example.com
  to: {kind: Service, name: web}
