"""The encoder's training in its obvious form: a whole minibatch, padded to one length.

The model, the loss, the optimiser and the steps are the package's. Jit it for each length.
"""

from typing import Any

import jax
import optax
from jax import Array

from bertgp_jax.backend.batching import rows
from bertgp_jax.evolution.types import Population
from bertgp_jax.surrogates.ranker import Ranker
from bertgp_jax.surrogates.sequences import to_sequence


def fit(ranker: Ranker, length: int, key: Array, population: Population) -> tuple[Any, Array]:
    """Returns trained parameters and the last loss. `length` must hold the longest individual."""
    init_key, batch_key = jax.random.split(key)
    sequences = jax.tree.map(lambda x: x[:, :length], jax.vmap(to_sequence)(population.genomes))
    optimiser = optax.adam(ranker.learning_rate)

    def loss(params: Any, at: Array) -> Array:
        scores, _ = jax.vmap(ranker.encoder.apply, (None, 0))(params, rows(sequences, at))
        return ranker.loss(scores, population.fitness[at])

    def step(carry: tuple[Any, Any], at: Array) -> tuple[tuple[Any, Any], Array]:
        value, gradient = jax.value_and_grad(loss)(carry[0], at)
        update, moments = optimiser.update(gradient, carry[1])
        return (optax.apply_updates(carry[0], update), moments), value

    params, batches = ranker.init(init_key), ranker.minibatches(batch_key, len(population.fitness))
    (params, _), losses = jax.lax.scan(step, (params, optimiser.init(params)), batches)
    return params, losses[-1]
