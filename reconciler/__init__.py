"""A GitOps reconciler for Kubernetes and OpenShift."""
