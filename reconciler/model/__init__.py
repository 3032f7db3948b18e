"""Object identity, options, changes, results and errors: the words every package shares."""
