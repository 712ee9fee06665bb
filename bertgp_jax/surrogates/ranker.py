"""Trains an encoder to rank a generation, and applies it to individuals.

Axes: `P` individuals, `T` trees of each, `L` padded length of a tree, `S` tokens of a sequence.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array, lax
from jax.flatten_util import ravel_pytree
from jax.typing import ArrayLike

from bertgp_jax.backend.batching import rows
from bertgp_jax.backend.runtime import exact_products
from bertgp_jax.errors import InputError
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
from bertgp_jax.surrogates.packing import Row, fold_rows
from bertgp_jax.surrogates.ranking import pairwise_loss
from bertgp_jax.surrogates.sequences import (
    LENGTHS,
    Sequence,
    by_length,
    chunk_for,
    to_nodes,
    to_sequence,
)

Params = Any


@dataclasses.dataclass(frozen=True, eq=False)
class Ranker:
    """An encoder with its training settings. Its methods are pure; the parameters go in and out.

    Attributes:
        encoder: A Flax module. It is called with one `Sequence`, whose `[S]` tokens are 0 at
            padding, and gives `(score, attention)`. The score is a scalar. The attention is
            `[layers, heads, S, S]` by query and key, or has fewer leading axes, down to one weight
            for each token. A module that serves only as a surrogate may give the score alone.
        steps: The optimiser's steps in a fit, each on a minibatch drawn without replacement.
        batch_size: The individuals in a minibatch.
        learning_rate: Adam's learning rate, if no `optimiser` is given.
        loss: `loss(scores, fitness)` of a minibatch.
        optimiser: An Optax optimiser, in place of Adam.
        memory: 0 trains afresh on each generation. Otherwise the encoder is kept, and trained
            further on an archive of this many generations.
        chunk: How many sequences run together; by default 1, and 20 on an accelerator. At 1, the
            paper's encoder packs them into rows instead, if its heads have a size of at most 8.

    >>> import bertgp_jax as bertgp
    >>> trees = bertgp.Trees.over(bertgp.outside_problem(["a", "b"]).vocabulary, max_nodes=7)
    >>> ranker, key = Ranker(Encoder(len(trees.primitives.names), 7, 1)), jax.random.key(0)
    >>> def node_scores(key):
    ...     genomes = jax.vmap(trees.sample)(jax.random.split(key, 20))
    ...     params, metrics = ranker.fit(key, Population(genomes, jnp.arange(20.0)[:, None]))
    ...     return ranker.node_scores(params, genomes)
    >>> jax.eval_shape(node_scores, key).shape
    (20, 1, 7)
    """

    encoder: nn.Module
    steps: int = 30
    batch_size: int = 20
    learning_rate: ArrayLike = 0.01
    loss: Callable[[Array, Array], Array] = pairwise_loss
    optimiser: optax.GradientTransformation | None = None
    memory: int = 0
    chunk: int | None = None

    def init(self, key: Array, length: int = 1) -> Params:
        """Draws untrained parameters, for sequences of this length."""
        if type(self.encoder) is Encoder:
            return initial_parameters(key, self.encoder)
        variables = self.encoder.init(key, Sequence(*jnp.ones((2, length), jnp.int32)))
        if variables.keys() != {"params"}:
            raise InputError(
                f"an encoder has `params` and no other variables; {type(self.encoder).__name__} "
                f"has {', '.join(variables) or 'none'}"
            )
        return variables

    def fit(self, key: Array, population: Population) -> tuple[Params, Info]:
        """Trains new parameters on an evaluated population. The metrics hold the last loss."""
        init_key, batch_key = jax.random.split(key)
        params = self.init(init_key, _length(population.genomes))
        if not self.steps:
            return params, {}
        batches = self.minibatches(batch_key, len(population.fitness))
        cases = jax.vmap(to_sequence)(population.genomes), population.fitness
        params, _, info = self._train(params, self._optimiser_state(params), cases, batches)
        return params, info

    def scores(self, params: Params, genomes: Tree) -> Array:
        """Scores each individual, `[P]`. Lower is better."""
        sequences = jax.vmap(to_sequence)(genomes)
        if self._packs:
            blank = jnp.zeros(len(sequences.tokens))
            return fold_rows(functools.partial(self._score_row, params), blank, sequences)
        return self._each(lambda sequence: self._apply(params, sequence)[0], sequences)

    def attention(self, params: Params, sequence: Sequence) -> Array:
        """Returns the `[layers, heads, S, S]` attention over one sequence, by query and key."""
        if (weights := self._apply(params, sequence)[1]) is None:
            raise InputError(
                f"attention guides the operators, so {type(self.encoder).__name__} must give "
                "(score, attention), with at least one weight for each token"
            )
        if weights.ndim > 4 or {*weights.shape[-2:]} != {length := len(sequence.tokens)}:
            raise InputError(
                f"the attention over {len(sequence.tokens)} tokens has the shape {weights.shape}; "
                "it must be [layers, heads, query, key], or the last axes of that"
            )
        return weights + jnp.zeros((1, 1, length, length)) if weights.ndim < 4 else weights

    def node_scores(self, params: Params, genomes: Tree, layer: int = -1) -> Array:
        """Returns the attention that each node receives in a layer, `[P, T, L]`; 0 at padding."""
        sequences = jax.vmap(to_sequence)(genomes)

        def chosen(layers: Any) -> Array:
            if not -len(layers) <= layer < len(layers):
                raise InputError(f"the encoder has {len(layers)} layers, and so no layer {layer}")
            return layers[layer]

        def of_row(values: Array, row: Row) -> Array:
            received = chosen(self.encoder.apply({"params": params["params"]}, row)[1])
            return values.at[row.owners, row.positions].set(received, mode="drop")

        def of_one(sequence: Sequence) -> Array:
            weights = chosen(self.attention(params, sequence))
            received = attention_received(weights, sequence.tokens != PAD)
            return jnp.pad(received, (0, sequences.tokens.shape[1] - len(received)))

        if self._packs:
            values = fold_rows(of_row, jnp.zeros(sequences.tokens.shape), sequences)
        else:
            values = self._each(of_one, sequences)
        return jax.vmap(to_nodes)(genomes, values)

    def embeddings(self, params: Params, genomes: Tree) -> Array:
        """Returns each individual's mean token state in an `Encoder`, normalised, `[P, width]`."""

        def embed(sequence: Sequence) -> Array:
            states: Any = self.encoder.apply({"params": params["params"]}, sequence, states=True)
            total = jnp.where(sequence.tokens[:, None] != PAD, states, 0).sum(axis=0)
            return total / jnp.maximum(jnp.linalg.norm(total), 1e-9)

        return self._each(embed, jax.vmap(to_sequence)(genomes))

    def model(self) -> Model:
        """Makes the encoder a model of a search. Its state has the parameters under "params"."""

        def blank(key: Array, population: Population) -> Params:
            shapes = self._shapes(_length(population.genomes))
            return jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), shapes)

        def start(key: Array, population: Population) -> dict[str, Any]:
            params = self.init(key, _length(population.genomes))
            sequences = jax.vmap(to_sequence)(population.genomes)
            archive = empty_archive(self.memory, sequences, population.fitness)
            return {**params, "moments": self._optimiser_state(params), "archive": archive}

        def train_further(key: Array, state: Any, population: Population) -> tuple[Any, Info]:
            sequences = jax.vmap(to_sequence)(population.genomes)
            archive = state["archive"].added(sequences, population.fitness)
            batches = archive.minibatches(key, self.steps, self.batch_size)
            params, moments, info = self._train(
                {"params": state["params"]}, state["moments"], archive.flat(), batches
            )
            return {**params, "moments": moments, "archive": archive}, info

        if self.memory and self.steps:
            return Model(start, train_further)
        return Model(blank, lambda key, params, population: self.fit(key, population))

    def minibatches(self, key: Array, count: int) -> Array:
        """Draws `[steps, batch_size]` indices into `count` individuals, or all if they are few."""
        return jax.random.uniform(key, (self.steps, count)).argsort(axis=1)[:, : self.batch_size]

    def loss_and_gradient(
        self, params: Params, batch: Sequence, fitness: Array
    ) -> tuple[Array, Array]:
        """The loss of a minibatch, and its gradient as one flat vector."""
        if self._packs:
            return self._loss_and_gradient_by_rows(params, batch, fitness)

        # A score is a scalar, so one backward pass gives its whole gradient, and the loss's is
        # their weighted sum. That lets each sequence run at its own length, without recomputing.
        def each(sequence: Sequence) -> tuple[Array, Array]:
            score, gradient = jax.value_and_grad(lambda p: self._apply(p, sequence)[0])(params)
            return score, ravel_pytree(gradient)[0]

        scores, gradients = self._each(each, batch)
        with exact_products():
            loss, weights = jax.value_and_grad(self.loss)(scores, fitness)
            return loss, weights.astype(gradients.dtype) @ gradients

    def _loss_and_gradient_by_rows(
        self, params: Params, batch: Sequence, fitness: Array
    ) -> tuple[Array, Array]:
        """The loss needs every score before any backward pass, so all rows but one run twice."""

        def add_row(carry: tuple[Array, Array, Array], row: Row) -> tuple[Array, Array, Array]:
            known, _, gradient = carry
            scores, backward = jax.vjp(lambda p: self._score_row(p, known, row), params)
            scores = jnp.where(row.is_first, scores, known)  # lest rounding reorder a tie
            loss, weights = jax.value_and_grad(self.loss)(scores, fitness)
            return scores, loss.astype(float), gradient + ravel_pytree(backward(weights))[0]

        score_row, blank = functools.partial(self._score_row, params), jnp.zeros(len(fitness))
        later = fold_rows(score_row, blank, batch, skip_first=True)
        start = later, jnp.zeros(()), jnp.zeros_like(ravel_pytree(params)[0])
        with exact_products():
            return fold_rows(add_row, start, batch)[1:]

    def _score_row(self, params: Params, scores: Array, row: Row) -> Array:
        """Writes the scores of a row's members into those of the batch."""
        own: Any = self.encoder.apply({"params": params["params"]}, row)[0]
        return scores.at[row.members].set(own, mode="drop")

    @property
    def _packs(self) -> bool:
        """Whether sequences are packed into rows. Large heads are faster as matrix products."""
        encoder, chunk = self.encoder, self.chunk or chunk_for("auto")
        return type(encoder) is Encoder and chunk == 1 and encoder.width <= 8 * encoder.heads

    def _train(
        self, params: Params, moments: Any, cases: tuple[Sequence, Array], batches: Array
    ) -> tuple[Params, Any, Info]:
        start, unravel = ravel_pytree(params)

        def step(carry: tuple[Array, Any], at: Array) -> tuple[tuple[Array, Any], Array]:
            flat, moments = carry
            loss, gradient = self.loss_and_gradient(unravel(flat), *rows(cases, at))
            if self.optimiser is None:  # Adam treats all parameters alike, so one vector will do
                update, moments = optax.adam(self.learning_rate).update(gradient, moments)
            else:
                updates, moments = self.optimiser.update(unravel(gradient), moments, unravel(flat))
                update = ravel_pytree(updates)[0]
            return (optax.apply_updates(flat, update), moments), loss

        (flat, moments), losses = lax.scan(step, (start, moments), batches)
        return unravel(flat), moments, {"encoder_loss": losses[-1]}

    def _optimiser_state(self, params: Params) -> Any:
        if self.optimiser is None:
            return optax.adam(self.learning_rate).init(ravel_pytree(params)[0])
        return self.optimiser.init(params)

    def _apply(self, params: Params, sequence: Sequence) -> tuple[Array, Array | None]:
        with exact_products():
            given: Any = self.encoder.apply({"params": params["params"]}, sequence)
        score, attention = given if isinstance(given, tuple) else (given, None)
        if score.size != 1:
            raise InputError(f"an encoder's score is one number, not an array of {score.shape}")
        return score.reshape(()), attention

    def _each(self, function: Callable[[Sequence], Any], sequences: Sequence) -> Any:
        """Maps over sequences, with their padding cut where the module's parameters allow that."""
        length = sequences.tokens.shape[1]
        lengths = LENGTHS if self._shapes(length) == self._shapes(min(length, LENGTHS[0])) else ()
        return by_length(function, sequences, self.chunk or chunk_for("auto"), lengths)

    def _shapes(self, length: int) -> Params:
        if type(self.encoder) is Encoder:
            return parameter_shapes(self.encoder)
        return jax.eval_shape(lambda: self.init(jax.random.key(0), length))


def _length(genomes: Tree) -> int:
    """The most tokens that an individual's sequence can have."""
    return genomes.tokens[0].size
