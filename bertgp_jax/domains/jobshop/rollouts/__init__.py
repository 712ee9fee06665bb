"""A dispatcher that tries each candidate on imagined futures; see docs/foresight.md."""
