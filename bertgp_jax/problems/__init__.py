"""What evolution can solve."""
