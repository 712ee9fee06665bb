"""BERT-SSGP with a Flax module, a loss and an Optax optimiser of one's own.

    bertgp run --config=examples/own_encoder.py:HH --workdir=runs/pooling
    bertgp attention runs/pooling
    bertgp sweep --config=examples/own_encoder.py --workdir=runs/widths --grid=pooling.width=8,32

The module is a convolution with attention pooling, so it has one weight for each token.
"""

import flax.linen as nn
import jax.numpy as jnp
import optax

import bertgp_jax as bertgp


class Pooling(nn.Module):
    """Gives one sequence its score, and the `[S]` weights with which its tokens were pooled."""

    tokens: int
    width: int

    @nn.compact
    def __call__(self, sequence):
        real = sequence.tokens > 0  # 0 is padding
        states = nn.Embed(self.tokens, self.width)(sequence.tokens) * real[:, None]
        states = nn.gelu(nn.Conv(self.width, kernel_size=(3,))(states))
        weights = nn.softmax(nn.Dense(1)(states)[:, 0], where=real)
        return nn.Dense(1)(weights @ states)[0], weights


def logistic_loss(scores, fitness):
    """RankNet's loss, over the pairs of unequal fitness. Lower is better in both arguments."""
    better = fitness[:, None] < fitness
    losses = nn.softplus(scores[:, None] - scores)
    return jnp.where(better, losses, 0).sum() / jnp.maximum(better.sum(), 1)


class PoolingEncoder(bertgp.SearchMethod):
    """Puts all three into the run. Its settings are `config.pooling.width` and `.rate`."""

    name = "pooling"
    width: int = bertgp.setting(16, "the size of a token's state", 1, 1024)
    rate: float = bertgp.setting(0.01, "the optimiser's learning rate", 0, 1)

    def apply(self, recipe):
        return recipe.replace(
            encoder_module=Pooling(len(recipe.genome.primitives.names), self.width),
            encoder_loss=logistic_loss,
            encoder_optimiser=optax.adamw(self.rate),
        )


def get_config(scenario="HH"):
    return bertgp.get_config("bert_ssgp", {"scenario": scenario, "plugins": (PoolingEncoder,)})
