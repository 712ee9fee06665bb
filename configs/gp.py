"""The preset `gp`, to edit or copy. docs/configs.md lists the keys."""

from ml_collections import ConfigDict

from bertgp_jax.presets import gp


def get_config(scenario: str = "HH") -> ConfigDict:
    """Returns the config that `bertgp run --config` runs."""
    config = gp.get_config(scenario)
    config.seed = 0
    return config
