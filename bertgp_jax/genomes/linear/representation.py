"""Register programs as a representation. One genome is a `[roles, ...]` batch of programs."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bertgp_jax.backend.batching import batched, rows
from bertgp_jax.errors import InputError
from bertgp_jax.evolution.types import VaryFn
from bertgp_jax.genomes.expression import MAX_DEPTH, Expression, Rules
from bertgp_jax.genomes.linear.listing import listing
from bertgp_jax.genomes.linear.program import ARITY, Machine, Program
from bertgp_jax.genomes.linear.variation import SEGMENT, Breeding, spliced
from bertgp_jax.genomes.primitives import CONSTANT, FUNCTIONS, PAD, Primitives
from bertgp_jax.genomes.representation import MeasureFn, Representation, Vocabulary
from bertgp_jax.genomes.tree import Trees, interpreter
from bertgp_jax.genomes.tree.tree import Tree, first_copies
from bertgp_jax.settings import Range, setting


class Linear(Representation):
    """Individuals of one register program for each role.

    The terminals, functions, constants and `max_nodes` are those of `config.trees`.
    """

    name, offers = "linear", ("tokens", "edits", "unfolding")

    registers: int = setting(3, "the registers that a program can write to", 1, 32)
    max_instructions: int = setting(
        32, "a program's length limit, with introns", 1, MAX_DEPTH // 2 - 1
    )
    initial_instructions: Range = setting((1, 8), "the first programs' range of lengths", -1e9, 1e9)
    condition_chance: float = setting(0.05, "the chance that an instruction is conditional", 0, 1)
    _trees: Trees

    @classmethod
    def of(cls, config: Any) -> Self:
        """Reads the settings of `config.linear` and of `config.trees`."""
        linear = super().of(config)
        linear._trees = Trees.of(config)
        return linear

    def load(self, vocabulary: Vocabulary) -> None:
        """Binds the programs to a vocabulary, adding `-` and `if` for their conditions."""
        low, high = self.initial_instructions
        if not (type(low) is type(high) is int and low >= 1 and high <= self.max_instructions):
            raise InputError(
                f"config.linear.initial_instructions {self.initial_instructions} must be whole "
                f"numbers from 1 to config.linear.max_instructions ({self.max_instructions})"
            )
        if vocabulary.grammar:
            raise InputError("this scenario needs typed trees, so it cannot take genome=linear")
        terminals, functions = vocabulary.primitives.terminals, vocabulary.primitives.functions
        needed = [FUNCTIONS[name] for name in ("-", "if") if FUNCTIONS[name] not in functions]
        whole = vocabulary._replace(primitives=Primitives(terminals, (*functions, *needed)))
        super().load(whole)
        trees = self._trees
        trees.max_depth = MAX_DEPTH
        trees.load(vocabulary)
        self._machine = Machine(self.primitives, self.registers, trees.max_nodes)
        chances = self.max_instructions, self.condition_chance
        self._breeding = Breeding(self._machine, trees.space, *chances)
        trees.load(whole)  # from now on they read the programs' formulas
        self.length, self._counts = trees.max_nodes, (low, high)

    def sample(self, key: Array) -> Program:
        """Samples a random program for each role."""
        one = batched(lambda key: self._breeding.sample(key, *self._counts))
        return one(jax.random.split(key, self.roles))

    def operators(self) -> dict[str, VaryFn]:
        """The variation operators, named as their counterparts for trees so that presets work."""
        own = self._breeding
        edits = {"mutation": own.mutation, "point": own.micro, "insertion": own.insertion}
        edits |= {"hoist": own.deletion, "nudge": own.nudge}
        crossover = own.operator(own.crossover, swaps_roles=True)
        return {"crossover": crossover} | {name: own.operator(x) for name, x in edits.items()}

    def regrow(self, key: Array, parent: Program, role: Array, at: Array) -> Program:
        """Replaces the instruction behind node `at` of program `role` by random instructions."""
        program = rows(parent, role)
        code = self._breeding.regrown(key, program, program.origins[at])
        return self._breeding.with_code(parent, role, code, parent)

    def transplant(
        self, parent: Program, role: Array, at: Array, donor: Program, scores: Array
    ) -> Program:
        """Replaces the instruction behind node `at` by the donor's best and its predecessor.

        The best is the one behind the node with the highest `[L]` score. It takes over the replaced
        instruction's target register.
        """
        program, offered = rows(parent, role), rows(donor, role)
        best = offered.origins[jnp.where(offered.tokens != PAD, scores, -jnp.inf).argmax()]
        at, end = program.origins[at], jnp.minimum(best + 1, offered.code.size)
        targets = jnp.where(
            jnp.arange(self.max_instructions) == best,
            program.code.targets[at],
            offered.code.targets,
        )
        given, first = offered.code._replace(targets=targets), jnp.maximum(end - SEGMENT // 2, 0)
        code = spliced(program.code, at, at + 1, given, first, end)
        return self._breeding.with_code(parent, role, code, parent)

    def assemble(self, genome: Program) -> list[interpreter.Program]:
        """Compiles each role's effective instructions for the interpreter."""
        return [self._machine.assemble(rows(genome, role)) for role in range(self.roles)]

    def execute(self, program: Any, inputs: Sequence[Array], branchless: bool = False) -> Array:
        """Runs one assembled program on an array for each terminal."""
        depth = 1 + -(-(self.registers + 2) // (ARITY - 1))  # whose stack has room for them all
        return interpreter.execute(self.primitives, program, inputs, depth, branchless)

    def reads(self, program: Any) -> Array:
        """`[terminals]` Whether an assembled program reads each terminal."""
        return interpreter.reads(self.primitives, program)

    def expressions(self, genome: Program) -> Rules:
        """The formula that each role's program computes."""
        return self._trees.expressions(_formulas(genome))

    def listing(self, rule: Expression) -> str:
        """Writes a rule as a register program."""
        return listing(rule)

    def unfolded(self, genome: Program) -> tuple[Tree, Array]:
        """The genome's formulas as trees, and `[roles, L]` which constants may be fitted.

        A constant that the formula repeats may not, since a fit would make its copies differ.
        """
        copies = self._constants(genome).sum(axis=2)
        alone = jnp.take_along_axis(copies, genome.origins, axis=1) == 1
        return _formulas(genome), (genome.tokens == CONSTANT) & alone

    def with_constants(self, genome: Program, values: Array) -> Program:
        """The genome with these `[roles, L]` constants, in its formulas and in its code."""
        own = self._constants(genome)
        fitted = jnp.where(own, values[:, None], 0).sum(axis=2)
        constants = jnp.where(own.sum(axis=2) == 1, fitted, genome.code.constants)
        return genome._replace(values=values, code=genome.code._replace(constants=constants))

    def _constants(self, genome: Program) -> Array:
        """`[roles, N, L]` The nodes that are each instruction's constant."""
        own = genome.origins[:, None] == jnp.arange(self.max_instructions)[:, None]
        return own & (genome.tokens == CONSTANT)[:, None]

    def size(self, genomes: Program) -> Any:
        """`[P]` The number of nodes in each genome's formulas."""
        return self._trees.size(_formulas(genomes))

    def measures(self) -> Mapping[str, MeasureFn]:
        """The trees' complexity measures, and the number of effective `instructions`."""

        def of_formulas(measure: MeasureFn, genomes: Program) -> Array:
            return measure(_formulas(genomes))

        known = self._trees.measures()
        own: dict[str, MeasureFn] = {k: functools.partial(of_formulas, x) for k, x in known.items()}
        return own | {"instructions": lambda x: x.effective.sum(axis=(1, 2)).astype(float)}

    def originals(self, genomes: Program) -> Array:
        """`[P]` The index of each genome's first copy. Introns do not count as differences."""
        return first_copies(_formulas(genomes))

    def is_valid(self, genome: Program) -> bool:
        """Whether the genome's formulas match its code, and the code has no padding inside."""
        again, fits = self._unfold(genome.code)
        whole = (np.diff(1 * (genome.code.functions != PAD)) <= 0).all() and fits.all()
        return bool(whole) and jax.tree.all(jax.tree.map(np.array_equal, again, genome))

    @functools.cached_property
    def _unfold(self) -> Any:
        return jax.jit(batched(self._machine.unfold))


def _formulas(genomes: Program) -> Tree:
    return Tree(*genomes[:3])
