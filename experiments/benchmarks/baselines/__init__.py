"""The implementations that the benchmarks compare with. The package depends on none of them."""
