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
from bertgp_jax.genomes.primitives import PAD
from bertgp_jax.genomes.tree.tree import Tree
from bertgp_jax.surrogates.archive import empty_archive
from bertgp_jax.surrogates.encoder import (
    Encoder,
    attention_received,
    initial_parameters,
    parameter_shapes,
)
from bertgp_jax.surrogates.ranking import pairwise_loss
from bertgp_jax.surrogates.sequences import FINE, Sequence, by_length, to_nodes, to_sequence

Params = Any


@dataclasses.dataclass(frozen=True)
class Ranker:
    """An encoder with its training settings. Its methods are pure; the parameters go in and out.

    Attributes:
        steps: Adam steps in a fit, each on a minibatch drawn without replacement.
        memory: 0 trains afresh on each generation. Otherwise the encoder is kept, and trained
            further on an archive of this many generations.
        chunk: How many sequences run together; see `by_length`.
    """

    encoder: Encoder
    steps: int = 30
    batch_size: int = 20
    learning_rate: float = 0.01
    margin: float = 1.0
    variance_weight: float = 1.0
    memory: int = 0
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
        return loss, jnp.matmul(weights.astype(gradients.dtype), gradients, precision="highest")

    def minibatches(self, key: Array, count: int) -> Array:
        """`[steps, batch_size]` Indices into a population; a smaller one is taken whole."""
        return jax.random.uniform(key, (self.steps, count)).argsort(axis=1)[:, : self.batch_size]

    def fit(self, key: Array, population: Population) -> tuple[Params, Info]:
        """Parameters initialised and trained afresh on an evaluated population."""
        init_key, batch_key = jax.random.split(key)
        if not self.steps:
            return self.init(init_key), {}
        params, batches = self.init(init_key), self.minibatches(batch_key, len(population.fitness))
        cases = jax.vmap(to_sequence)(population.genomes), population.fitness
        params, _, info = self._train(params, self._moments(params), cases, batches)
        return params, info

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

    def embeddings(self, params: Params, genomes: Tree) -> Array:
        """`[P, width]` The mean of each individual's token states, at length 1."""

        def embed(sequence: Sequence) -> Array:
            states = self._apply(params, sequence, states=True)
            total = jnp.where(sequence.tokens[:, None] != PAD, states, 0).sum(axis=0)
            return total / jnp.maximum(jnp.linalg.norm(total), 1e-9)

        return by_length(embed, jax.vmap(to_sequence)(genomes), self.chunk)

    def model(self) -> Model:
        """Its state has the parameters under "params". A fresh one's are all zeros at first."""

        def blank(key: Array, population: Population) -> Params:
            shapes = parameter_shapes(self.encoder)
            return jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), shapes)

        def start(key: Array, population: Population) -> dict[str, Any]:
            params, sequences = self.init(key), jax.vmap(to_sequence)(population.genomes)
            archive = empty_archive(self.memory, sequences, population.fitness)
            return {**params, "moments": self._moments(params), "archive": archive}

        def go_on(key: Array, state: Any, population: Population) -> tuple[Any, Info]:
            sequences = jax.vmap(to_sequence)(population.genomes)
            archive = state["archive"].added(sequences, population.fitness)
            batches = archive.minibatches(key, self.steps, self.batch_size)
            params, moments, info = self._train(
                {"params": state["params"]}, state["moments"], archive.flat(), batches
            )
            return {**params, "moments": moments, "archive": archive}, info

        if self.memory and self.steps:
            return Model(start, go_on)
        return Model(blank, lambda key, params, population: self.fit(key, population))

    def _moments(self, params: Params) -> Any:
        return optax.adam(self.learning_rate).init(ravel_pytree(params)[0])

    def _train(
        self, params: Params, moments: Any, cases: tuple[Sequence, Array], batches: Array
    ) -> tuple[Params, Any, Info]:
        start, unravel = ravel_pytree(params)

        def step(carry: tuple[Array, Any], at: Array) -> tuple[tuple[Array, Any], Array]:
            flat, moments = carry
            loss, gradient = self.loss_and_gradient(unravel(flat), *rows(cases, at))
            update, moments = optax.adam(self.learning_rate).update(gradient, moments)
            return (optax.apply_updates(flat, update), moments), loss

        (flat, moments), losses = lax.scan(step, (start, moments), batches)
        return unravel(flat), moments, {"encoder_loss": losses[-1]}

    def _apply(self, params: Params, sequence: Sequence, states: bool = False) -> Any:
        return self.encoder.apply({"params": params["params"]}, sequence, states)
