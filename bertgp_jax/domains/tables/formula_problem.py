"""A formula for a table's target: one tree, scored by its loss on the rows.

The rows are the problem's setting. They are padded to a few shapes and loops run over the true
counts, so that one compiled program serves many tables. For that the trees have more terminals
than the table has inputs, and terminal k stands for input k modulo their number.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bertgp_jax.backend.batching import batched, capacity
from bertgp_jax.backend.indexing import index, take
from bertgp_jax.domains.tables import fitting
from bertgp_jax.domains.tables.fitting import Block, Loss, Scaling, scaling, total, unscaled
from bertgp_jax.evolution.types import Problem
from bertgp_jax.genomes.primitives import FIRST_TERMINAL, Primitives
from bertgp_jax.genomes.tree.tape import forward, record
from bertgp_jax.genomes.tree.tree import Tree, member

BLOCK = 512
"""The rows that are computed together. The first block alone fits scaling and constants."""
EXACT = 1e-11
"""A lower loss is rounding."""


class Rows(NamedTuple):
    """Axes: `N` blocks, `F` inputs, `B` rows."""

    inputs: Array  # [N, F, B]
    target: Array  # [N, B]
    real: Array  # [N, B] 1, and 0 at padding
    height: Array  # of real rows
    width: Array  # of real inputs
    unit: Array  # the loss that counts as 1

    def block(self, number: Array) -> Block:
        real = take(self.real, number)
        return Block(
            lambda input_: take(self.inputs, number, input_),
            take(self.target, number),
            real / jnp.minimum(self.height, len(real)),
        )


def padded_rows(inputs: np.ndarray, target: np.ndarray, unit: float = 1.0) -> Rows:
    """From `[rows, inputs]` values in random order."""
    count, width = inputs.shape
    size = min(capacity(count, BLOCK // 4), BLOCK)
    at = np.arange(capacity(count, size)).reshape(-1, size)
    table = np.zeros((len(at), capacity(width, 16), size), jnp.result_type(float))
    used = -(-count // size)
    table[:used, :width] = inputs[at[:used] % count].swapaxes(1, 2)
    values, wanted, real = (jnp.asarray(x, float) for x in (table, target[at % count], at < count))
    return Rows(values, wanted, real, index(count), index(width), jnp.asarray(unit, float))


def formulas(primitives: Primitives, loss: Loss, scaled: bool, steps: int) -> Problem:
    """Its extras are each tree's `Scaling`. `steps` fit the constants before each evaluation."""

    def improve(genomes: Tree, rows: Rows) -> Tree:
        tokens = genomes.tokens
        is_terminal = (tokens >= FIRST_TERMINAL) & (tokens < primitives.first_function)
        wrapped = FIRST_TERMINAL + (tokens - FIRST_TERMINAL) % rows.width.astype(tokens.dtype)
        genomes = genomes._replace(tokens=jnp.where(is_terminal, wrapped, tokens))
        first = rows.block(index(0))

        def fit(genome: Tree) -> Array:
            tape = record(primitives, member(genome, 0))
            return fitting.fit_constants(primitives, loss, scaled, steps, tape, first)[None]

        return genomes._replace(values=batched(fit)(genomes)) if steps else genomes

    def evaluate(genomes: Tree, rows: Rows) -> tuple[Array, Scaling]:
        size = rows.target.shape[1]

        def one(genome: Tree) -> tuple[Array, Scaling]:
            tape = record(primitives, member(genome, 0))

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


def _coarse(loss: Array) -> Array:
    """To about four digits, so that selection sees two forms of one formula as equal."""
    return jnp.exp2(jnp.round(jnp.log2(jnp.maximum(loss, EXACT)) * 2048) / 2048)
