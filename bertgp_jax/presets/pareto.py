"""A front of rule pairs, from the shortest to the best, by alpha-dominance."""

from ml_collections import ConfigDict

from bertgp_jax.presets import knn_gp


def get_config(scenario: str = "HH") -> ConfigDict:
    """Returns the config of the Pareto search for a scenario."""
    config = knn_gp.get_config(scenario)
    config.population_size, config.elites, config.generations, config.instances = 200, 60, 80, 16
    config.pareto.method = "alpha"
    return config
