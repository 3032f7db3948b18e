"""`plan --against`: what changes between two revisions, told without a cluster."""
