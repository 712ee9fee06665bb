"""Linear GP (Brameier and Banzhaf, 2007): programs of instructions on registers."""

from bertgp_jax.genomes.linear.representation import Linear

PLUGINS = (Linear,)
