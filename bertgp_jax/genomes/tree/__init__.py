"""Trees as padded prefix arrays: their interpreter, sampling, variation and text."""

from bertgp_jax.genomes.tree.representation import Trees

PLUGINS = (Trees,)
