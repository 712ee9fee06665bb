"""The preset `decision_tree`, to edit or copy. docs/configs.md lists the keys."""

from ml_collections import ConfigDict

from bertgp_jax.presets import decision_tree


def get_config() -> ConfigDict:
    """Returns the config that `bertgp run --config` runs."""
    config = decision_tree.get_config()
    config.seed = 0
    return config
