"""Arc routing under uncertainty: one policy picks the next street for each vehicle of a fleet."""

from bertgp_jax.domains.arcs.task import ArcRouting

PLUGINS = (ArcRouting,)
