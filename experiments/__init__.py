"""The main job, the studies and the benchmarks. The package imports nothing from here."""
