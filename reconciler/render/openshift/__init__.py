"""OpenShift Templates, processed locally as `oc process --local` does it."""
