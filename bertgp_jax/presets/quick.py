"""A few generations of BERT-SSGP on small trees, to try the tool."""

from ml_collections import ConfigDict

from bertgp_jax.presets import bert_ssgp


def get_config(scenario: str = "HH") -> ConfigDict:
    """Returns the config of the trial run for a scenario."""
    config = bert_ssgp.get_config(scenario)
    config.generations = 5
    config.trees.max_nodes = 31  # so that the encoder is compiled for one length
    config.trees.initial_depth = (1, 4)
    return config
