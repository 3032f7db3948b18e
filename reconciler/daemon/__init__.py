"""Decides when passes run, and serves HTTP."""
