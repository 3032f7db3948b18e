"""The config schema and the file that fills it."""
