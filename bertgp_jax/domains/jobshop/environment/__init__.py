"""The shop as an environment that pauses at each decision, for policies that are no rules."""
