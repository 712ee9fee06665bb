"""The preset `best`, to edit or copy. docs/configs.md lists the keys."""

from ml_collections import ConfigDict

from bertgp_jax.presets import best


def get_config(scenario: str = "HH") -> ConfigDict:
    """Returns the config that `bertgp run --config` runs."""
    config = best.get_config(scenario)
    config.seed = 0
    return config
