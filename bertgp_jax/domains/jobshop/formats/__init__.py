"""Readers for shops: benchmark instances and orders tables."""
