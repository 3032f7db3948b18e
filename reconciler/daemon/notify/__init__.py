"""Tells people of changes of state: by Kubernetes Events, and through Apprise."""
