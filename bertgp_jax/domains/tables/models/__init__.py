"""Fitted models: their predictions, their text, their files and their exports."""
