"""Desired objects, live objects and the record, to ordered changes."""
