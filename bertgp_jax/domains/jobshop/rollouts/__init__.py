"""A dispatcher that simulates each candidate on sampled futures; see docs/foresight.md."""
