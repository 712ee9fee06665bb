"""The measurements of `python -m experiments.benchmark`. Each returns a dict of numbers."""
