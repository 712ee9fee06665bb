"""Good rules that fit on a line each: small trees, a larger search, and a simplified champion."""

from ml_collections import ConfigDict

from bertgp_jax.presets import best


def get_config(scenario: str = "HH") -> ConfigDict:
    config = best.get_config(scenario)
    config.generations = min(config.generations, 80)
    config.trees.max_nodes, config.trees.initial_depth = 13, (2, 4)
    config.simplify.tolerance = 0.01
    return config
