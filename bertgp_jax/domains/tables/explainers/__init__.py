"""Explanations of other people's models."""
