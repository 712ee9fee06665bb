"""Good rules that fit on a line each: small trees, a larger search, and a simplified champion."""

from ml_collections import ConfigDict

from bertgp_jax.presets import knn_gp


def get_config(scenario: str = "HH") -> ConfigDict:
    config = knn_gp.get_config(scenario)
    config.population_size, config.generations, config.instances = 400, 80, 16
    config.validation_instances = 1000
    config.trees.max_nodes, config.trees.initial_depth = 13, (2, 4)
    config.simplify.methods = ("signs", "pruning")
    return config
