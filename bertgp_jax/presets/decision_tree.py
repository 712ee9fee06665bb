"""Decision trees for a table, as `bertgp fit --trees` searches for them."""

from ml_collections import ConfigDict

from bertgp_jax.domains.tables.fit import TreeSettings


def get_config() -> ConfigDict:
    """Returns the config of the search for decision trees."""
    return TreeSettings().config()
