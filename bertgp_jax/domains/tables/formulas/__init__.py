"""Symbolic regression and classification: formulas for a number or for classes."""
