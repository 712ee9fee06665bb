"""The preset `standard`, to edit or copy. docs/configs.md lists the keys."""

from ml_collections import ConfigDict

from bertgp_jax.presets import standard


def get_config(scenario: str = "large") -> ConfigDict:
    """Returns the config that `bertgp run --config` runs."""
    config = standard.get_config(scenario)
    config.seed = 0
    return config
