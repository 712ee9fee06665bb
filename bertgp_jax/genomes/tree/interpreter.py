"""Runs trees: each is assembled once into register instructions, then executed many times.

The registers are the terminals followed by a stack. Terminals cost no instruction, and the
loop runs over the true number of instructions, so the time does not depend on the padding.
An instruction works on a whole row of cases, which a CPU does with one vector operation.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import chex
import jax.numpy as jnp
from jax import Array, lax

from bertgp_jax.backend.indexing import index, put, take
from bertgp_jax.genomes.primitives import CONSTANT, FIRST_TERMINAL, Function, Primitives
from bertgp_jax.genomes.tree.tree import Tree, size


class Program(NamedTuple):
    """An assembled tree. `A` is the largest arity."""

    code: Array  # [L, 2 + A] opcode, target register, argument registers
    values: Array  # [L] what a constant's instruction loads
    length: Array  # the number of instructions
    result: Array  # the register that holds the tree's value


def assemble(primitives: Primitives, tree: Tree) -> Program:
    """Turns one tree into instructions, walking it backwards with a stack of registers."""
    terminals, width = len(primitives.terminals), primitives.max_arity
    arities = jnp.asarray(primitives.arities)
    length = len(tree.tokens)
    nodes = index(size(tree))

    # The stack grows downwards, so that the arguments lie in order from its top.
    def visit(i: Array, carry: tuple[Array, ...]) -> tuple[Array, ...]:
        code, values, count, stack, top = carry
        token = take(tree.tokens, nodes - 1 - i)
        arguments = lax.dynamic_slice(stack, (top,), (width,))
        top = top + index(take(arities, token)) - 1
        target = terminals + length - 1 - top
        opcode = jnp.where(token == CONSTANT, 0, token - primitives.first_function + 1)
        is_terminal = (token != CONSTANT) & (token < primitives.first_function)
        return (
            put(code, jnp.concatenate([jnp.stack([index(opcode), target]), arguments]), count),
            put(values, take(tree.values, nodes - 1 - i), count),
            count + index(~is_terminal),
            put(stack, jnp.where(is_terminal, index(token - FIRST_TERMINAL), target), top),
            top,
        )

    code = jnp.zeros((length, 2 + width), jnp.uint32)
    stack = jnp.zeros(length + width, jnp.uint32)
    start = (code, jnp.zeros_like(tree.values), index(0), stack, index(length))
    code, values, count, stack, top = lax.fori_loop(index(0), nodes, visit, start)
    return Program(code, values, count, take(stack, top))


def reads(primitives: Primitives, program: Program) -> Array:
    """`[terminals]` Whether an assembled tree reads each terminal."""
    count = len(primitives.terminals)
    arities = jnp.asarray([0, *(function.arity for function in primitives.functions)])

    def mark(read: Array, register: Array, is_read: Array | bool = True) -> Array:
        return put(read, True, jnp.where(is_read, jnp.minimum(register, count), count))

    def visit(i: Array, read: Array) -> Array:
        arity = take(arities, take(program.code, i, 0))
        for k in range(primitives.max_arity):
            read = mark(read, take(program.code, i, 2 + k), k < arity)
        return read

    start = mark(jnp.zeros(count + 1, bool), program.result)  # the last entry is for the stack
    return lax.fori_loop(index(0), program.length, visit, start)[:count]


def execute(
    primitives: Primitives,
    program: Program,
    inputs: Sequence[Array],
    max_depth: int,
    branchless: bool = False,
) -> Array:
    """Computes an assembled tree's value on every case.

    Args:
        primitives: The vocabulary that the program was assembled with.
        program: One assembled tree.
        inputs: An array for each terminal. They must broadcast to one shape, that of the result.
        max_depth: The tree's depth or more. It sizes the stack.
        branchless: Whether to compute every function and select one, which suits `vmap`,
            instead of jumping to the right one, which suits a CPU.
    """
    shape = jnp.broadcast_shapes(*(jnp.shape(value) for value in inputs))
    dtype = jnp.result_type(float)
    slots = len(inputs) + (primitives.max_arity - 1) * (max_depth - 1) + 1
    registers = jnp.zeros((slots, *shape), dtype)
    for number, value in enumerate(inputs):
        registers = put(registers, jnp.broadcast_to(value, shape), number)

    def load(registers: Array, i: Array) -> Array:
        return jnp.full(shape, take(program.values, i), dtype)

    def call(function: Function) -> Callable[[Array, Array], Array]:
        def branch(registers: Array, i: Array) -> Array:
            arguments = (take(program.code, i, 2 + k) for k in range(function.arity))
            value = function.apply(*(take(registers, argument) for argument in arguments))
            chex.assert_shape(value, shape)
            return value.astype(dtype)

        return branch

    branches = [load, *map(call, primitives.functions)]

    def step(i: Array, registers: Array) -> Array:
        opcode = take(program.code, i, 0).astype(jnp.int32)
        if branchless:
            value = lax.select_n(opcode, *(branch(registers, i) for branch in branches))
        else:
            value = lax.switch(opcode, branches, registers, i)
        return put(registers, value, take(program.code, i, 1))

    return take(lax.fori_loop(index(0), program.length, step, registers), program.result)
