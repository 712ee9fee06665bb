"""How well an embedding keeps a table's neighbourhoods. `xp` is NumPy or `jax.numpy`.

Each row of a random sample is compared with the next few, so no cost grows with the square of the
table. Axes: `B` sampled rows, `S` rows that each is compared with, `K` its nearest neighbours,
`D` the embedding's dimensions, `F` inputs.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import scipy  # its subpackages load when they are used
from jax import Array, lax

from bertgp_jax.backend.batching import batched, capacity
from bertgp_jax.backend.indexing import index, take
from bertgp_jax.domains.tables.formulas.fitting import total
from bertgp_jax.domains.tables.formulas.problem import wrapped
from bertgp_jax.evolution.types import Problem
from bertgp_jax.genomes.tree.tape import forward, record

MAX_ROWS, COMPARED = 1024, 192
NEAR, PERPLEXITY = 12, 8.0
"""The number of neighbours of a row in t-SNE's cost, and their perplexity."""
BLUR = 0.8
"""Distances below this share of an axis's spread count nearly alike. Less would fit noise."""


class Neighbourhoods(NamedTuple):
    """A sample of rows and their neighbours, padded to a few shapes by repeating real rows."""

    inputs: Any  # [F, B]
    width: Any  # the number of real inputs
    shares: Any  # [B] the rows' weights, which sum to 1; 0 at padding
    height: Any  # the number of real rows
    ranks: Any  # [S, B] the rank, from 0 to 1, of row b + s + 1 among the neighbours of row b
    near: Any  # [K, B] the indices of the nearest neighbours
    affinities: Any  # [K, B] their probabilities in t-SNE


def neighbourhoods(seen: np.ndarray, inputs: np.ndarray) -> Neighbourhoods:
    """Finds the neighbours of each row.

    Args:
        seen: `[rows, inputs]` The rows, in random order, as the formulas see them.
        inputs: `[rows, inputs]` The same rows in their own units, which give the distances.
    """
    count, unit = len(inputs), np.ptp(inputs, axis=0).max() or 1.0
    distances = scipy.spatial.distance.cdist(inputs / unit, inputs / unit, "sqeuclidean")
    np.fill_diagonal(distances, -1)
    order, at = distances.argsort(axis=1, kind="stable"), np.arange(capacity(count, 64))
    own, shares = at % count, (at < count) / count
    ranks = (
        order.argsort(axis=1)[own, (own + 1 + np.arange(COMPARED)[:, None]) % count] - 1
    ) / count
    near = order[own].T[np.minimum(1 + np.arange(NEAR), count - 1)]
    table = np.zeros((capacity(seen.shape[1], 16), len(at)))
    table[: seen.shape[1]] = seen[own].T
    width, height = np.uint32(seen.shape[1]), np.uint32(count)
    chances = _chances(distances[own, near])
    return Neighbourhoods(table, width, shares, height, ranks, np.uint32(near), chances * shares)


def cost(objective: str, places: Any, given: Neighbourhoods, xp: Any) -> Any:
    """The cost of `[D, B]` coordinates: t-SNE's divergence, or their neighbours' mean true rank."""
    add, gather = (total, take) if xp is jnp else (np.sum, np.take)
    size, compared = len(given.shares), xp.minimum(given.height - 1, COMPARED)
    around = [gather(axis, xp.arange(1, 1 + size + COMPARED) % given.height) for axis in places]

    def sums(terms: Callable[[Any, Any], Any]) -> Any:
        """Sums `terms(squared distance, rank)` over the rows that each row is compared with."""

        def step(s: Any, sums: Any) -> Any:
            cut = (
                lax.dynamic_slice_in_dim(x, s, size) if xp is jnp else x[s : s + size]
                for x in around
            )
            squares = sum((a - b) ** 2 for a, b in zip(places, cut, strict=True))
            rank = take(given.ranks, s) if xp is jnp else given.ranks[s]
            return [a + b for a, b in zip(sums, terms(squares, rank), strict=True)]

        zeros = [xp.zeros(size)] * len(terms(0.0, 0.0))
        if xp is jnp:
            return lax.fori_loop(index(0), compared, step, zeros)
        return functools.reduce(lambda sums, s: step(s, sums), range(compared), zeros)

    if objective == "tsne":
        (closeness,) = sums(lambda squares, rank: [1 / (1 + squares)])
        whole = add(given.shares * closeness) * given.height * (given.height - 1) / compared
        squares = sum((gather(axis, given.near) - axis) ** 2 for axis in places)
        terms = given.affinities * xp.log((given.affinities + 1e-30) * (1 + squares))
        return add(sum(terms[1:], terms[0])) + xp.log(whole)
    unit = 1 / (BLUR * _spread(given)) ** 2
    closeness, ranked = sums(lambda x, rank: [own := 1 / (1 + unit * x) ** 3, own * rank])
    return add(given.shares * ranked / closeness)


def standardised(values: Any, given: Neighbourhoods, xp: Any) -> tuple[Any, Any]:
    """Centres and scales an axis's `[B]` values, and returns them with the factor."""
    add = total if xp is jnp else np.sum
    centre = add(given.shares * values)
    spread = xp.sqrt(add(given.shares * (values - centre) ** 2))
    factor = xp.where(spread > 1e-5 * abs(centre), _spread(given) / spread, 0)
    return (values - centre) * factor, factor


def embeddings(genome: Any, objective: str) -> Problem:
    """Makes the problem that scores a genome, with a formula for each axis, by `cost`."""
    primitives = genome.primitives

    def evaluate(genomes: Any, given: Neighbourhoods) -> tuple[Array, Any]:
        def axis(tree: Any) -> Array:
            tape, nodes = record(primitives, tree), jnp.zeros((genome.length, len(given.shares)))
            values = forward(primitives, tape, lambda k: take(given.inputs, k), nodes)
            return standardised(values[0], given, jnp)[0]

        def one(individual: Any) -> Array:
            return cost(objective, batched(axis)(genome.unfolded(individual)[0]), given, jnp)

        return batched(one)(genomes)[:, None], ()

    def improve(genomes: Any, given: Neighbourhoods) -> Any:
        return wrapped(primitives, genomes, index(given.width))

    return Problem(lambda key, given: given, evaluate, improve=improve)


def _spread(given: Neighbourhoods) -> Any:
    """The standard deviation that each axis is given. In t-SNE's cost, more rows need more room."""
    return (1.0 * given.height) ** 0.5 / 6


def _chances(squares: np.ndarray) -> np.ndarray:
    """`[K, B]` Each row's Gaussian over its neighbours, as wide as gives the perplexity."""
    gaps = (squares - squares[0]) / (np.ptp(squares, axis=0) + 1e-300)
    low, high = np.zeros(gaps.shape[1]), np.full(gaps.shape[1], 1e3)
    for _ in range(30):
        chances = scipy.special.softmax(-(middle := (low + high) / 2) * gaps, axis=0)
        wide = scipy.special.entr(chances).sum(axis=0) > np.log(PERPLEXITY)
        low, high = np.where(wide, middle, low), np.where(wide, high, middle)
    return chances
