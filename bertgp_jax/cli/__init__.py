"""The `bertgp` command."""
