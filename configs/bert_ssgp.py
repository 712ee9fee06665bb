"""The preset `bert_ssgp`, to edit or copy. docs/configs.md lists the keys."""

from ml_collections import ConfigDict

from bertgp_jax.presets import bert_ssgp


def get_config(scenario: str = "HH") -> ConfigDict:
    config = bert_ssgp.get_config(scenario)
    config.seed = 0
    return config
