"""Ansible Vault and SOPS: decrypted in memory, tracked as secrets, never applied encrypted."""
