"""A Git repo or a folder, as files on disk."""
