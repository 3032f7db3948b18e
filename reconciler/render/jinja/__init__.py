"""Jinja templates, as Ansible renders them, in a child process with limits."""
