"""Fits a formula to one block of rows: its linear scaling, and its constants.

Scaling (Keijzer, 2003) gives a tree the best factor and offset for nothing. The constants take
Levenberg-Marquardt steps on the tree's gradient (Kommenda et al., 2020), with the scaling solved
anew at each. Axes: `B` rows, `L` padded length, `K` fitted constants.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from bertgp_jax.backend.indexing import index, put, take
from bertgp_jax.genomes.primitives import Primitives
from bertgp_jax.genomes.tree.tape import ColumnFn, Tape, backward, forward

MAX_CONSTANTS = 21
"""The most constants of a tree that are fitted. Later ones stay as they are."""
DAMPING = 0.01
"""The damping of the first Levenberg-Marquardt step."""


class Loss(NamedTuple):
    """A loss for each row, with the derivatives that fitting needs.

    Attributes:
        cost: `cost(score, target)` gives each row's loss.
        newton: `newton(score, target)` gives each row's direction of descent and its curvature.
        steps: The Newton steps that linear scaling needs.
    """

    cost: Callable[[Array, Array], Array]
    newton: Callable[[Array, Array], tuple[Array, Array]]
    steps: int


def _logistic_newton(score: Array, target: Array) -> tuple[Array, Array]:
    chance = 0.5 + 0.5 * jnp.tanh(0.5 * score)
    return target - chance, chance * (1 - chance) + 1e-6


def _logistic_cost(score: Array, target: Array) -> Array:
    return jnp.maximum(score, 0) - target * score + jnp.log(1 + jnp.exp(-jnp.abs(score)))


SQUARES = Loss(lambda score, y: (score - y) ** 2, lambda score, y: (y - score, jnp.ones_like(y)), 1)
LOGISTIC = Loss(_logistic_cost, _logistic_newton, 6)


class Block(NamedTuple):
    """The rows that are computed together: their inputs, target and weights."""

    column: ColumnFn
    target: Array  # [B]
    weight: Array  # [B] they sum to 1; 0 at padding, which repeats real rows


class Scaling(NamedTuple):
    """A tree's value v scores `factor × (v - centre) + offset`."""

    centre: Array
    factor: Array
    offset: Array

    def __call__(self, values: Array) -> Array:
        return self.factor * (values - self.centre) + self.offset


def unscaled() -> Scaling:
    """The scaling that leaves values as they are."""
    return Scaling(jnp.zeros((), float), jnp.ones((), float), jnp.zeros((), float))


def total(values: Array) -> Array:
    """The sum of `[B]` values. XLA's own adds them one by one on a CPU; this adds vectors."""
    while len(values) > 8 and not len(values) % 8:
        values = lax.optimization_barrier(sum(jnp.split(values, 8)[1:], values[: len(values) // 8]))
    return values.sum()


def scaling(loss: Loss, values: Array, block: Block) -> Scaling:
    """Fits the linear scaling of `[B]` values. Values that differ only by rounding get factor 0."""
    centre = total(block.weight * values)
    spread = jnp.sqrt(total(block.weight * (values - centre) ** 2))
    unit = jnp.where(spread > 1e-5 * jnp.abs(centre), 1 / spread, 0)
    x = (values - centre) * unit

    def step(_: Array, line: tuple[Array, Array]) -> tuple[Array, Array]:
        descent, curvature = loss.newton(line[0] * x + line[1], block.target)
        descent, curvature = descent * block.weight, curvature * block.weight
        ones, mixed, squares = total(curvature), total(curvature * x), total(curvature * x * x)
        along, level = total(descent * x), total(descent)
        slope = (along - level * mixed / ones) / jnp.maximum(squares - mixed**2 / ones, 1e-12)
        return line[0] + slope, line[1] + (level - slope * mixed) / ones

    slope, offset = lax.fori_loop(0, loss.steps, step, (jnp.zeros_like(centre),) * 2)
    return Scaling(centre, slope * unit, offset)


def fit_constants(
    primitives: Primitives,
    loss: Loss,
    scaled: bool,
    steps: Any,
    tape: Tape,
    block: Block,
    damping: Any = DAMPING,
) -> Array:
    """Fits a tree's free constants by Levenberg-Marquardt steps, keeping those that help.

    Args:
        primitives: The tree's vocabulary.
        loss: What is minimised.
        scaled: Whether the tree's values are linearly scaled.
        steps: The number of steps.
        tape: The tree, and which of its constants are free.
        block: The rows to fit.
        damping: The damping of the first step.

    Returns:
        `[L]` The tree's new `values`.
    """
    tokens, values, _ = tape.tree
    room = min(MAX_CONSTANTS, len(tokens))
    count = jnp.minimum(tape.constants[0], room)
    number = index(
        tape.constants[0] - lax.associative_scan(jnp.add, index(tape.free), reverse=True)
    )
    fitted = tape.free & (number < room)
    scratch = jnp.zeros((len(tokens), len(block.target)), values.dtype)

    def linearise(nodes: Array, line: Scaling, spare: tuple[Array, ...]) -> tuple[Array, ...]:
        """The dot products among the descent, the scaling's two directions and the constants'."""
        _, slopes, basis = spare
        descent, curvature = loss.newton(line(nodes[0]), block.target)
        root = jnp.sqrt(block.weight * curvature)
        slopes = backward(primitives, tape, nodes, put(slopes, root * line.factor, 0))
        own = [
            root * descent / curvature,
            root * scaled,
            root * (line(nodes[0]) - line.offset) * scaled,
        ]

        def gather(i: Array, basis: Array) -> Array:
            return put(
                basis, take(slopes, i), jnp.where(take(fitted, i), 3 + take(number, i), 3 + room)
            )

        basis = lax.fori_loop(index(0), tape.sizes[0], gather, put(basis, jnp.stack(own), 0))
        return _products(basis, 3 + count), slopes, basis

    def step(i: Array, carry: tuple[Any, ...]) -> tuple[Any, ...]:
        trial, best, lowest, damping, nodes, spare = carry
        tried = tape._replace(tree=tape.tree._replace(values=trial))
        nodes = forward(primitives, tried, block.column, nodes)
        line = scaling(loss, nodes[0], block) if scaled else unscaled()
        cost = total(block.weight * loss.cost(line(nodes[0]), block.target))
        better = cost < lowest
        best, damping = jnp.where(better, trial, best), damping * jnp.where(better, 0.1, 100)
        # A loop of zero or one iteration: `cond` would copy the large arrays.
        trips = index(better & (i < steps))
        spare = lax.fori_loop(index(0), trips, lambda _, s: linearise(nodes, line, s), spare)
        change = _solve(spare[0], damping, index(i < steps) * (3 + count))
        trial = best + jnp.where(fitted, take(change, 3 + number), 0)
        return trial, best, jnp.where(better, cost, lowest), damping, nodes, spare

    basis = jnp.zeros((room + 4, len(block.target)), values.dtype)
    spare = jnp.zeros((room + 3, room + 3), values.dtype), scratch, basis
    start = values, values, jnp.array(jnp.inf, values.dtype), jnp.asarray(damping, values.dtype)
    trips = index(count > 0) * index(steps + 1)
    return lax.fori_loop(index(0), trips, step, (*start, scratch, spare))[1]


def _products(basis: Array, count: Array) -> Array:
    """The dot products of the first rows. The last row is spare, and has none."""

    def row(i: Array, table: Array) -> Array:
        def pair(j: Array, table: Array) -> Array:
            product = total(take(basis, i) * take(basis, j))
            return put(put(table, product, i, j), product, j, i)

        return lax.fori_loop(index(0), i + 1, pair, table)

    return lax.fori_loop(index(0), count, row, jnp.zeros((len(basis) - 1,) * 2, basis.dtype))


def _solve(products: Array, damping: Array, count: Array) -> Array:
    """Gauss-Jordan on the normal equations, whose right side is the first column.

    A constant is damped by what is left of it once the scaling has taken its part.
    """
    diagonal = jnp.eye(len(products), dtype=bool)

    def eliminate(i: Array, table: Array) -> Array:
        row = take(table, i)
        row = row * jnp.where(take(row, i) > 0, 1 / take(row, i), 0)
        return put(table - take(table.T, i)[:, None] * row, row, i)

    reduced = lax.fori_loop(index(1), jnp.minimum(count, 3), eliminate, products)
    damped = reduced + jnp.where(diagonal, damping * jnp.abs(reduced) + 1e-6 * products, 0)
    change = lax.fori_loop(index(3), count, eliminate, damped)[:, 0]
    return jnp.where(jnp.isfinite(change), change, 0)
