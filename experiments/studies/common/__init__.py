"""The code that several studies share."""
