"""Plain GP at the paper's settings, which are the defaults of every key."""

from ml_collections import ConfigDict

from bertgp_jax.runs.config.loading import with_overrides


def get_config(scenario: str = "HH") -> ConfigDict:
    """Returns the config of plain GP for a scenario."""
    return with_overrides(None, {"scenario": scenario})
