"""The Router document, expanded to the objects of an OpenShift router."""
