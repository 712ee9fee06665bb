"""Embeddings of a table's rows, with a formula for each axis."""
