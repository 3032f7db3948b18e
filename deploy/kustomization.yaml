apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - rbac.yaml
  - config.yaml
  - deployment.yaml
  - service.yaml
images:
  # Where you pushed the image that the Dockerfile builds.
  - name: reconciler
    newName: registry.example.com/reconciler
    newTag: 0.1.0
