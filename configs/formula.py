"""The preset `formula`, to edit or copy. docs/configs.md lists the keys."""

from ml_collections import ConfigDict

from bertgp_jax.presets import formula


def get_config() -> ConfigDict:
    """Returns the config that `bertgp run --config` runs."""
    config = formula.get_config()
    config.seed = 0
    return config
