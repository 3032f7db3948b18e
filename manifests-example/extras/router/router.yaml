apiVersion: reconciler.dev/v1
kind: Router
metadata:
  name: edge
spec:
  replicas: 2
  edits:  # For what a Router has no setting for. An app's config takes them too.
    - action: append
      key: spec.template.spec.containers[0].env
      value: {name: ROUTER_THREADS, value: "8"}
---
apiVersion: route.openshift.io/v1
kind: Route
metadata:
  name: web
spec:
  host: shop.example.com
  to: {kind: Service, name: web}
