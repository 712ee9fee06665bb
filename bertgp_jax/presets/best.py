"""The best rules for a minute or two: a large KNN-GP search, validated and pruned."""

from ml_collections import ConfigDict

from bertgp_jax.presets import knn_gp


def get_config(scenario: str = "HH") -> ConfigDict:
    config = knn_gp.get_config(scenario)
    config.population_size, config.generations, config.instances = 400, 120, 16
    config.validation_instances = 1000
    config.trees.max_nodes = 41
    config.simplify.methods, config.simplify.tolerance = ("signs", "pruning"), 0.001
    if scenario == "large":  # whose simulations take over a hundred times as long
        config.population_size, config.generations, config.instances = 200, 50, 1
        config.validation_instances = 4
    return config
