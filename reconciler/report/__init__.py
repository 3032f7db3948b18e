"""Formats results and hides secrets."""
