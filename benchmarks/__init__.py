"""Measurements, run by hand on a quiet machine. docs/performance.md has the method and figures."""
