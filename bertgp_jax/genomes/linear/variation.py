"""Random programs, and their variation. Most edits go where they can reach the result.

A child that has too many instructions, or too long a formula, falls back to its parent.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from bertgp_jax.backend.batching import rows
from bertgp_jax.backend.indexing import pick
from bertgp_jax.evolution.types import VaryFn
from bertgp_jax.genomes.linear.program import ARITY, Code, Machine, Program
from bertgp_jax.genomes.primitives import CONSTANT, PAD
from bertgp_jax.genomes.tree.grammar import weighted_choice
from bertgp_jax.genomes.tree.sampling import TreeSpace, random_leaf
from bertgp_jax.genomes.tree.tree import choose

SEGMENT = 5
"""The most instructions that crossover takes from each parent."""
Edit = Callable[[Array, Array, Program, Program], Code]
"""`edit(key, four uniform draws, program, donor)`."""


@dataclasses.dataclass(frozen=True)
class Breeding:
    """Samples and edits programs. New instructions draw their functions and leaves from `space`."""

    machine: Machine
    space: TreeSpace
    room: int  # `N`
    condition_chance: float

    def random_code(self, key: Array, count: int, live: Array) -> Code:
        """Samples instructions that are effective if the `live` registers are read after them."""
        draws, registers = jax.random.uniform(key, (count, 14)), len(live)
        primitives, (low, high) = self.space.primitives, self.space.constants or (0.0, 0.0)
        leaves, read = random_leaf(draws[:, 4:9], self.space), -1 - pick(draws[:, 4:9], registers)
        code = Code(
            functions=primitives.first_function + pick(draws[:, 0], len(primitives.functions)),
            targets=jnp.zeros(count, jnp.int32),
            operands=jnp.where(draws[:, 9:] < 0.5, read, leaves).astype(jnp.int32),
            constants=low + draws[:, 1] * (high - low),
            conditional=draws[:, 2] < self.condition_chance,
        )

        def back(live: Array, instruction: tuple[Array, ...]) -> tuple[Array, Array]:
            draw, operands, conditional = instruction
            target, number = weighted_choice(draw, live + 1e-6), jnp.arange(registers)
            read = (operands[:, None] == -1 - number).any(axis=0)
            return (live & (conditional | (number != target))) | read, target.astype(jnp.int32)

        steps = draws[:, 3], code.operands * self.machine.reads(code), code.conditional
        return code._replace(targets=lax.scan(back, live, steps, reverse=True)[1])

    def sample(self, key: Array, least: int, most: int) -> Program:
        """Samples a program of `least` to `most` instructions; fewer if its formula is too long."""
        count_key, code_key = jax.random.split(key)
        whole = self.random_code(code_key, most, jnp.arange(self.machine.registers) == 0)
        empty = jax.tree.map(lambda x: jnp.zeros((self.room, *x.shape[1:]), x.dtype), whole)

        def shorter(carry: tuple[Any, ...]) -> tuple[Any, ...]:
            code = spliced(empty, 0, 0, whole, most - carry[0], most)
            return carry[0] - 1, *self.machine.unfold(code)

        blank = jax.eval_shape(self.machine.unfold, empty)
        count = least + pick(jax.random.uniform(count_key), most - least + 1)
        start: Any = count, *jax.tree.map(jnp.zeros_like, blank)
        return lax.while_loop(lambda carry: ~carry[2], shorter, start)[1]

    def crossover(self, key: Array, draws: Array, program: Program, donor: Program) -> Code:
        """Replaces a run of instructions by one of the donor's. Each ends with an effective one."""
        stop = jnp.minimum(_effective(draws[0], program) + 1, program.code.size)
        end = jnp.minimum(_effective(draws[1], donor) + 1, donor.code.size)
        start = jnp.maximum(stop - pick(draws[2], SEGMENT + 1), 0)
        first = jnp.maximum(end - 1 - pick(draws[3], SEGMENT), 0)
        return spliced(program.code, start, stop, donor.code, first, end)

    def insertion(self, key: Array, draws: Array, program: Program, donor: Program) -> Code:
        """Adds an effective instruction, which half of the time reads its own target register."""
        at = pick(draws[0], program.code.size + 1)
        new = self.random_code(key, 1, self.machine.live(program.code)[0][at])
        goes_on = (jnp.arange(ARITY + 2) == pick(draws[1], 2)) & (draws[2] < 0.5)
        operands = jnp.where(goes_on, -1 - new.targets, new.operands)
        return spliced(program.code, at, at, new._replace(operands=operands), 0, 1)

    def deletion(self, key: Array, draws: Array, program: Program, donor: Program) -> Code:
        """Deletes a random effective instruction."""
        at = _effective(draws[0], program)
        return spliced(program.code, at, at + program.effective[at], program.code, 0, 0)

    def micro(self, key: Array, draws: Array, program: Program, donor: Program) -> Code:
        """Changes one field of an effective instruction: an operand half of the time."""
        code, at = program.code, _effective(draws[0], program)
        new = rows(self.random_code(key, 1, self.machine.live(code)[0][at + 1]), 0)
        part, slot = (
            pick(draws[1], 6),
            weighted_choice(draws[2], 1.0 * self.machine.reads(code)[at]),
        )
        operand = (part >= 3) & (jnp.arange(ARITY + 2) == slot)
        constant = (part >= 3) & (new.operands[slot] == CONSTANT)
        changed = Code(part == 0, part == 1, operand, constant, part == 2)
        own = jax.tree.map(jnp.where, changed, new, rows(code, at))
        return choose(code.size > 0, spliced(code, at, at + 1, rows(own, None), 0, 1), code)

    def nudge(self, key: Array, draws: Array, program: Program, donor: Program) -> Code:
        """Moves one of the formula's constants, as in trees."""
        low, high = self.space.constants or (0.0, 0.0)
        constants, code = program.tokens == CONSTANT, program.code
        at = program.origins[weighted_choice(draws[0], 1.0 * constants)]
        move = constants.any() * (draws[1] - 0.5) * (high - low) * 0.02 ** draws[2]
        return code._replace(constants=code.constants + move * (jnp.arange(self.room) == at))

    def regrown(self, key: Array, program: Program, at: Array) -> Code:
        """Replaces instruction `at` by up to three random ones that end in its target register."""
        count_key, code_key = jax.random.split(key)
        live = jnp.arange(self.machine.registers) == program.code.targets[at]
        first = pick(jax.random.uniform(count_key), 3)
        return spliced(program.code, at, at + 1, self.random_code(code_key, 3, live), first, 3)

    def mutation(self, key: Array, draws: Array, program: Program, donor: Program) -> Code:
        """Applies a micro mutation, an insertion or a deletion, with odds of 3 to 2 to 1."""
        edits = [self.micro, self.insertion, self.deletion]
        choice = weighted_choice(draws[3], jnp.array([3.0, 2.0, 1.0]))
        return lax.switch(choice, edits, key, draws, program, donor)

    def operator(self, edit: Edit, swaps_roles: bool = False) -> VaryFn:
        """Makes the operator that applies an edit to the program of one random role.

        The other programs are the first parent's, or the second's if `swaps_roles`.
        """

        def vary(key: Array, first: Program, second: Program) -> Program:
            draw_key, edit_key = jax.random.split(key)
            draws = jax.random.uniform(draw_key, (5,))
            role = pick(draws[0], len(first.tokens))
            code = edit(edit_key, draws[1:], rows(first, role), rows(second, role))
            return self.with_code(second if swaps_roles else first, role, code, first)

        return vary

    def with_code(self, genome: Program, role: Array, code: Code, fallback: Program) -> Program:
        """The genome with new code for one role, or `fallback` if its formula is too long."""
        program, fits = self.machine.unfold(code)
        child = jax.tree.map(
            lambda old, new: lax.dynamic_update_index_in_dim(old, new, role, 0), genome, program
        )
        return choose(fits, child, fallback)


def spliced(code: Code, start: Any, stop: Any, donor: Code, first: Any, end: Any) -> Code:
    """Returns `code[:start] + donor[first:end] + code[stop:]`, or `code` if that is too long."""
    position, added = jnp.arange(len(code.functions)), end - first

    def join(own: Array, given: Array) -> Array:
        middle = given.at[position - start + first].get(mode="clip")
        tail = own.at[position - start - added + stop].get(mode="fill", fill_value=PAD)
        place = position.reshape(-1, *[1] * (own.ndim - 1))
        return jnp.where(place < start, own, jnp.where(place < start + added, middle, tail))

    fits = code.size + added - (stop - start) <= len(position)
    return choose(fits, jax.tree.map(join, code, donor), code)


def _effective(draw: Array, program: Program) -> Array:
    """A random effective instruction, or else the first."""
    return weighted_choice(draw, 1.0 * program.effective)
