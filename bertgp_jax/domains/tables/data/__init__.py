"""Turns a file or an array into the inputs and the target that a search sees."""
