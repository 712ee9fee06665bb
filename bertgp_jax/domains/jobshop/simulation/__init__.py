"""The event simulator, and how rules and whole populations are run in it."""
