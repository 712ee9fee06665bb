"""The preset `knn_gp`, to edit or copy. docs/configs.md lists the keys."""

from ml_collections import ConfigDict

from bertgp_jax.presets import knn_gp


def get_config(scenario: str = "HH") -> ConfigDict:
    """Returns the config that `bertgp run --config` runs."""
    config = knn_gp.get_config(scenario)
    config.seed = 0
    return config
