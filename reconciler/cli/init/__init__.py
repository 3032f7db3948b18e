"""The work behind `init`: find the folders, propose an app for each, and write the config."""
