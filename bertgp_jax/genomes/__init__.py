"""Genomes and what they share: the vocabulary, and rules as expressions and as text."""
