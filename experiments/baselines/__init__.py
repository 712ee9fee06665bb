"""What the benchmarks compare with. None of it is a dependency of the package."""
