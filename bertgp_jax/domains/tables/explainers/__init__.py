"""Explanations of black-box models."""
