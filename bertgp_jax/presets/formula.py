"""Formulas for a table, as `bertgp fit` searches for them. Give `--train` and `--target`."""

from ml_collections import ConfigDict

from bertgp_jax.domains.tables.fit import FitSettings


def get_config() -> ConfigDict:
    """Returns the config of the search for formulas."""
    return FitSettings().config()
