"""Check objects against schemas, with no cluster."""
