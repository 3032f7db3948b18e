"""The work behind the commands that operate apps through their records."""
