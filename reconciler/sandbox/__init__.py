"""A real local control plane with a simulated node."""
