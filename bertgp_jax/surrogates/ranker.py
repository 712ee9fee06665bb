"""Trains the encoder on a generation, and applies it to individuals."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax
from jax.flatten_util import ravel_pytree

from bertgp_jax.backend.batching import rows
from bertgp_jax.evolution.types import Info, Model, Population
from bertgp_jax.surrogates.encoder import (
    Encoder,
    attention_received,
    initial_parameters,
    parameter_shapes,
)
from bertgp_jax.surrogates.ranking import pairwise_loss
from bertgp_jax.surrogates.sequences import FINE, Sequence, by_length, to_nodes, to_sequence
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
    learning_rate: float = 0.01
    margin: float = 1.0
    variance_weight: float = 1.0
    chunk: int = 1

    def init(self, key: Array) -> Params:
        """Untrained parameters."""
        return initial_parameters(key, self.encoder)

    def loss_and_gradient(
        self, params: Params, batch: Sequence, fitness: Array
    ) -> tuple[Array, Array]:
        """The ranking loss of a minibatch, and its gradient as one flat vector.

        A score is a scalar, so one backward pass gives its whole gradient, and the loss's is
        their weighted sum. That lets each sequence run at its own length, without recomputing.
        """

        def each(sequence: Sequence) -> tuple[Array, Array]:
            score, gradient = jax.value_and_grad(lambda p: self._apply(p, sequence)[0])(params)
            return score, ravel_pytree(gradient)[0]

        scores, gradients = by_length(each, batch, self.chunk, FINE)
        loss, weights = jax.value_and_grad(pairwise_loss)(
            scores, fitness, self.margin, self.variance_weight
        )
        return loss, weights.astype(gradients.dtype) @ gradients

    def minibatches(self, key: Array, count: int) -> Array:
        """`[steps, batch_size]` Indices into a population; a smaller one is taken whole."""
        return jax.random.uniform(key, (self.steps, count)).argsort(axis=1)[:, : self.batch_size]

    def fit(self, key: Array, population: Population) -> tuple[Params, Info]:
        """Parameters initialised and trained afresh on an evaluated population."""
        init_key, batch_key = jax.random.split(key)
        if not self.steps:
            return self.init(init_key), {}
        start, unravel = ravel_pytree(self.init(init_key))
        sequences = jax.vmap(to_sequence)(population.genomes)
        optimiser = optax.adam(self.learning_rate)

        def step(carry: tuple[Array, Any], at: Array) -> tuple[tuple[Array, Any], Array]:
            flat, moments = carry
            batch, fitness = rows((sequences, population.fitness), at)
            loss, gradient = self.loss_and_gradient(unravel(flat), batch, fitness)
            update, moments = optimiser.update(gradient, moments)
            return (optax.apply_updates(flat, update), moments), loss

        batches = self.minibatches(batch_key, len(population.fitness))
        (flat, _), losses = lax.scan(step, (start, optimiser.init(start)), batches)
        return unravel(flat), {"encoder_loss": losses[-1]}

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
            shapes = parameter_shapes(self.encoder)
            return jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), shapes)

        return Model(blank, lambda key, params, population: self.fit(key, population))

    def _apply(self, params: Params, sequence: Sequence) -> Any:
        return self.encoder.apply(params, sequence)
