"""A formula for a table's target: a genome that unfolds into one tree, scored on the rows.

The rows are the problem's setting. They are padded to a few shapes and loops run over the true
counts, so that one compiled program serves many tables. For that the trees have more terminals
than the table has inputs, and terminal k stands for input k modulo their number.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bertgp_jax.backend.batching import batched, capacity
from bertgp_jax.backend.indexing import index, take
from bertgp_jax.domains.tables.formulas.fitting import (
    DAMPING,
    Block,
    Loss,
    Scaling,
    fit_constants,
    scaling,
    total,
    unscaled,
)
from bertgp_jax.domains.tables.models.scores import Weights
from bertgp_jax.evolution.types import Problem
from bertgp_jax.genomes.primitives import FIRST_TERMINAL, Primitives
from bertgp_jax.genomes.tree.tape import forward, record
from bertgp_jax.genomes.tree.tree import Tree, member, subtree_end

BLOCK = 512
"""The rows that are computed together. The first block alone fits scaling and constants."""
EXACT = 1e-11
"""The least loss that counts: anything lower is rounding error."""


class Rows(NamedTuple):
    """A table's rows, padded and cut into blocks. Axes: `N` blocks, `F` inputs, `B` rows."""

    inputs: Array  # [N, F, B]
    target: Array  # [N, B]
    real: Array  # [N, B] the rows' weights, whose mean is 1; 0 at padding
    height: Array  # the number of real rows
    width: Array  # the number of real inputs
    unit: Array  # the loss that counts as 1
    ranges: Array  # [F, 2] each input's least and greatest value

    def block(self, number: Array) -> Block:
        """One block of rows, with weights that sum to 1."""
        real = take(self.real, number)
        return Block(
            lambda input_: take(self.inputs, number, input_),
            take(self.target, number),
            real / total(real),
        )


def padded_rows(
    inputs: np.ndarray,
    target: np.ndarray,
    ranges: np.ndarray | None = None,
    unit: float = 1.0,
    weights: Weights = None,
) -> Rows:
    """Pads a table to one of a few shapes, and cuts it into blocks.

    Args:
        inputs: `[rows, inputs]` The rows, in random order.
        target: `[rows]` The values to fit.
        ranges: `[inputs, 2]` Each input's least and greatest value; by default, those in `inputs`.
        unit: The loss that counts as 1.
        weights: `[rows]` The rows' weights, if they differ.
    """
    count, width = inputs.shape
    size = min(capacity(count, BLOCK // 4), BLOCK)
    at = np.arange(capacity(count, size)).reshape(-1, size)
    table = np.zeros((len(at), capacity(width, 16), size), jnp.result_type(float))
    used = -(-count // size)
    table[:used, :width] = inputs[at[:used] % count].swapaxes(1, 2)
    real = (at < count) * (1 if weights is None else weights[at % count] / weights.mean())
    ranges = ranges_of(inputs) if ranges is None else ranges
    ranges = np.pad(ranges, ((0, table.shape[1] - width), (0, 0)))
    arrays = (jnp.asarray(x, float) for x in (table, target[at % count], real, unit, ranges))
    values, wanted, real, own_unit, own_ranges = arrays
    return Rows(values, wanted, real, index(count), index(width), own_unit, own_ranges)


def ranges_of(inputs: np.ndarray) -> np.ndarray:
    """`[inputs, 2]` The least and the greatest value of each column of `[rows, inputs]`."""
    return np.stack([inputs.min(axis=0), inputs.max(axis=0)], axis=1)


def line_of(extras: Any) -> Scaling:
    """The linear scaling in a problem's extras, to which a wrapper may have added more."""
    return Scaling(*jax.tree.leaves(extras)[:3])


def tree_of(genome: Any, individual: Any) -> Tree:
    """An individual's first formula as an `[L]` tree, whatever its `genome`'s representation."""
    return member(genome.unfolded(individual)[0], 0)


def wrapped(primitives: Primitives, genomes: Any, width: Array) -> Any:
    """Replaces each terminal k of trees by terminal k modulo `width`, the input it stands for."""
    tokens = genomes.tokens
    is_terminal = (tokens >= FIRST_TERMINAL) & (tokens < primitives.first_function)
    within = FIRST_TERMINAL + (tokens - FIRST_TERMINAL) % width.astype(tokens.dtype)
    return genomes._replace(tokens=jnp.where(is_terminal, within, tokens))


def formulas(genome: Any, loss: Loss, scaled: bool, steps: int, weighs: bool = False) -> Problem:
    """Makes the problem that fits and scores a formula. Its extras are each tree's `Scaling`.

    Args:
        genome: The representation, which must unfold into trees.
        loss: What is minimised.
        scaled: Whether each formula gets its best factor and offset.
        steps: The steps that fit the constants before each evaluation.
        weighs: Whether the weights of the outermost sum's terms are fitted first, nearly undamped.
    """
    primitives = genome.primitives

    def improve(genomes: Any, rows: Rows) -> Any:
        genomes, first = wrapped(primitives, genomes, rows.width), rows.block(index(0))

        def fit(individual: Any) -> Any:
            tree, free = jax.tree.map(lambda field: field[0], genome.unfolded(individual))

            def phase(values: Array, plan: tuple[Any, ...]) -> tuple[Array, None]:
                free, steps, damping = plan
                tape = record(primitives, tree._replace(values=values), free)
                return fit_constants(primitives, loss, scaled, steps, tape, first, damping), None

            if weighs:
                masks = jnp.stack([free & _are_weights(primitives, tree), free])
                plans = masks, jnp.array([loss.steps + 1, steps]), jnp.array([1e-6, DAMPING])
                values, _ = lax.scan(phase, tree.values, plans)
            else:
                values, _ = phase(tree.values, (free, steps, DAMPING))
            return genome.with_constants(individual, values[None])

        return batched(fit)(genomes) if steps or weighs else genomes

    def evaluate(genomes: Any, rows: Rows) -> tuple[Array, Scaling]:
        size = rows.target.shape[1]

        def one(individual: Any) -> tuple[Array, Scaling]:
            tape = record(primitives, tree_of(genome, individual))

            def add(i: Array, carry: tuple[Array, Scaling, Array]) -> tuple[Array, Scaling, Array]:
                (costs, line, nodes), block = carry, rows.block(i)
                nodes = forward(primitives, tape, block.column, nodes)
                if scaled:
                    line = lax.cond(i == 0, lambda: scaling(loss, nodes[0], block), lambda: line)
                costs += take(rows.real, i) * loss.cost(line(nodes[0]), block.target)
                return costs, line, nodes

            start = jnp.zeros(size), unscaled(), jnp.zeros((len(tape.sizes), size))
            costs, line, _ = lax.fori_loop(index(0), (rows.height + size - 1) // size, add, start)
            return total(costs), line

        costs, lines = batched(one)(genomes)
        return _coarse(costs / rows.height / rows.unit)[:, None], lines

    return Problem(lambda key, rows: rows, evaluate, improve=improve)


def _are_weights(primitives: Primitives, tree: Tree) -> Array:
    """`[L]` Whether a node is a term of the outermost sum, or a factor of one."""
    position = jnp.arange(len(tree.tokens))
    ends = jax.vmap(lambda at: subtree_end(tree, at))(position)
    is_under = (position < position[:, None]) & (position[:, None] < ends)
    sums, products = (
        jnp.asarray(np.isin(primitives.names, [*x]))[tree.tokens] for x in ("+-", "*")
    )
    is_factor = products & (tree.depths == tree.depths[:, None] - 1)
    return (~is_under | sums | is_factor).all(axis=1)


def _coarse(loss: Array) -> Array:
    """Rounds a loss to about four digits, so that two forms of one formula tie in selection."""
    return jnp.exp2(jnp.round(jnp.log2(jnp.maximum(loss, EXACT)) * 2048) / 2048)
