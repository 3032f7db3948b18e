"""Carries out a plan: writes, waits and prunes."""
