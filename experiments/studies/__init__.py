"""The studies whose results the manual shows. `python -m experiments.studies` runs them."""
