"""Readers and writers for shops, rules and schedules."""
