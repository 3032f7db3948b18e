"""Each command's arguments and help. `--help` imports all of these, so they import late."""
