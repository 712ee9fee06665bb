"""The unit of a column of a shop's table."""

from bertgp_jax.io.units import Unit

__all__ = ["Unit"]
