"""YAML and JSON text to plain data and back."""
