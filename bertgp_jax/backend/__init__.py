"""How work reaches the hardware: XLA settings, indexing, batching and sharding."""
