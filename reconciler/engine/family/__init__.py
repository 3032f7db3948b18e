"""Child apps: finds them for a configured app, and fits them into a fleet."""
