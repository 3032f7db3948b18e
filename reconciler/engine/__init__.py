"""One pass over one app."""
