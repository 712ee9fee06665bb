"""Trains the encoder on a generation, and applies it to individuals."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from bertgp_jax.backend.batching import rows
from bertgp_jax.evolution.types import Info, Model, Population
from bertgp_jax.surrogates.encoder import Encoder, attention_received, initial_parameters
from bertgp_jax.surrogates.ranking import pairwise_loss
from bertgp_jax.surrogates.sequences import Sequence, by_length, to_nodes, to_sequence
from bertgp_jax.trees.primitives import PAD
from bertgp_jax.trees.tree import Tree

Params = Any


@dataclasses.dataclass(frozen=True)
class Ranker:
    """An encoder with its training settings. Its methods are pure; the parameters go in and out.

    Attributes:
        steps: Adam steps in a fit, each on a minibatch drawn without replacement.
        chunk: How many sequences run together; see `by_length`.
    """

    encoder: Encoder
    steps: int = 30
    batch_size: int = 20
    learning_rate: float = 3e-3
    margin: float = 1.0
    variance_weight: float = 1.0
    chunk: int = 1

    def init(self, key: Array) -> Params:
        """Untrained parameters."""
        return initial_parameters(key, self.encoder)

    def loss_and_gradient(
        self, params: Params, batch: Sequence, fitness: Array
    ) -> tuple[Array, Any]:
        """The ranking loss of a minibatch, and its gradient.

        A score is a scalar, so one backward pass gives its whole gradient, and the loss's is
        their weighted sum. That lets each sequence run at its own length, without recomputing.
        """
        each = jax.value_and_grad(lambda p, sequence: self._apply(p, sequence)[0])
        scores, gradients = by_length(lambda sequence: each(params, sequence), batch, self.chunk)
        loss, weights = jax.value_and_grad(pairwise_loss)(
            scores, fitness, self.margin, self.variance_weight
        )
        return loss, jax.tree.map(
            lambda leaf: jnp.tensordot(weights.astype(leaf.dtype), leaf, 1), gradients
        )

    def fit(self, key: Array, population: Population) -> tuple[Params, Info]:
        """Parameters initialised and trained afresh on an evaluated population."""
        init_key, batch_key = jax.random.split(key)
        params = self.init(init_key)
        if not self.steps:
            return params, {}
        sequences = jax.vmap(to_sequence)(population.genomes)
        optimiser = optax.flatten(optax.adam(self.learning_rate))

        def step(carry: tuple[Params, Any], at: Array) -> tuple[tuple[Params, Any], Array]:
            params, moments = carry
            batch, fitness = rows((sequences, population.fitness), at)
            loss, gradient = self.loss_and_gradient(params, batch, fitness)
            updates, moments = optimiser.update(gradient, moments)
            return (optax.apply_updates(params, updates), moments), loss

        draws = jax.random.uniform(batch_key, (self.steps, len(population.fitness)))
        batches = draws.argsort(axis=1)[:, : self.batch_size]
        (params, _), losses = lax.scan(step, (params, optimiser.init(params)), batches)
        return params, {"encoder_loss": losses[-1]}

    def scores(self, params: Params, genomes: Tree) -> Array:
        """`[P]` Each individual's score."""
        sequences = jax.vmap(to_sequence)(genomes)
        return by_length(lambda sequence: self._apply(params, sequence)[0], sequences, self.chunk)

    def node_scores(self, params: Params, genomes: Tree, layer: int = -1) -> Array:
        """`[P, T, L]` The attention that each node receives in one layer."""
        sequences = jax.vmap(to_sequence)(genomes)

        def received(sequence: Sequence) -> Array:
            weights = self._apply(params, sequence)[1][layer]
            values = attention_received(weights, sequence.tokens != PAD)
            return jnp.pad(values, (0, sequences.tokens.shape[1] - len(values)))

        return jax.vmap(to_nodes)(genomes, by_length(received, sequences, self.chunk))

    def model(self) -> Model:
        """The model that is fitted anew to each generation. Before the first it is all zeros."""

        def blank(key: Array, population: Population) -> Params:
            shapes = jax.eval_shape(self.init, key)
            return jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), shapes)

        return Model(blank, lambda key, params, population: self.fit(key, population))

    def _apply(self, params: Params, sequence: Sequence) -> Any:
        return self.encoder.apply(params, sequence)
