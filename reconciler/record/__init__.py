"""What each app owns, kept in the cluster."""
