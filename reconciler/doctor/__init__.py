"""Finds out, without changing anything, whether a config can work here, and how to mend it."""
