"""The paper's method: KNN-GP in which attention guides 80% of crossovers and mutations."""

from ml_collections import ConfigDict

from bertgp_jax.presets import knn_gp


def get_config(scenario: str = "HH") -> ConfigDict:
    """Returns the config of BERT-SSGP for a scenario."""
    config = knn_gp.get_config(scenario)
    config.guidance.utilisation = 0.8
    return config
