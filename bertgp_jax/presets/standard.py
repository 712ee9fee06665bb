"""GP as the field runs it on its standard shop, with due dates at 1.5 times a job's work."""

from ml_collections import ConfigDict

from bertgp_jax.presets import gp


def get_config(scenario: str = "large") -> ConfigDict:
    """Returns the config of standard GP for a scenario."""
    config = gp.get_config(scenario)
    config.population_size, config.tournament_size = 1024, 7
    config.instances = 5 if scenario == "arcs" else 1
    config.trees.initial_depth = (2, 6)
    if scenario == "large":
        config.shop.due_factor = (1.5, 1.5)
    return config
