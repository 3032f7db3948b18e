"""The Ansible inventory of what is live."""
