"""The work behind `get`, `delete` and `stop`."""
