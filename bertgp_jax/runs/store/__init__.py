"""A run's folder, and the files that it holds."""
