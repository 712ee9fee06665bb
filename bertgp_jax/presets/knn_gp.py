"""GP whose children are preselected by their nearest neighbour, with duplicates cleared."""

from ml_collections import ConfigDict

from bertgp_jax.presets import gp


def get_config(scenario: str = "HH") -> ConfigDict:
    """Returns the config of KNN-GP for a scenario."""
    config = gp.get_config(scenario)
    config.screening.surrogate = "knn"
    return config
