"""The job shop as the task of a run: its config, its files and its page."""
