"""Trees as padded prefix arrays: primitives, interpreter, sampling, variation and text."""
