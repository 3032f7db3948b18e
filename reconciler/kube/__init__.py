"""Credentials, HTTP, retries, discovery, lists and watches. Knows nothing of apps."""
