"""The one generation step, and the paper's three searches that are made of it."""
