"""The benchmark of docs/tables.md."""
