"""A simulated node: it reports what a kubelet and its neighbours would, and runs nothing."""
