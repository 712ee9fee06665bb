"""What evolution is asked to solve: the seam that every domain fills."""
