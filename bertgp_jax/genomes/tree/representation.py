"""Trees as a representation. One genome is a `[roles, L]` batch of prefix arrays."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, Self

import jax
import numpy as np
from jax import Array

from bertgp_jax.backend.batching import rows
from bertgp_jax.errors import InputError
from bertgp_jax.evolution.types import VaryFn
from bertgp_jax.genomes.expression import MAX_DEPTH, MAX_NODES, Expression, Rules
from bertgp_jax.genomes.primitives import PAD, Primitives
from bertgp_jax.genomes.representation import MeasureFn, Representation, Vocabulary
from bertgp_jax.genomes.tree import edits, interpreter, nonlinearity, text, variation
from bertgp_jax.genomes.tree.complexity import MEASURES
from bertgp_jax.genomes.tree.dimensions import dimension_gap
from bertgp_jax.genomes.tree.grammar import free_constants, parsed
from bertgp_jax.genomes.tree.sampling import TreeSpace, ramped_half_and_half
from bertgp_jax.genomes.tree.tree import Derivation, Tree, first_copies, member
from bertgp_jax.settings import Range, setting


class Trees(Representation):
    """Individuals of one expression tree for each role: their sampling, variation and evaluation.

    A genome is a `Tree` of `[T, L]` arrays, where `T` is `roles` and `L` is `length`. Make an
    instance with `Trees.over`. Methods that take one genome work under `jit` and `vmap`, except
    `expressions` and `is_valid`, which run on the host.
    """

    name, group, default = "tree", "trees", True
    offers = ("tokens", "edits", "parsing", "unfolding", "trees")

    max_depth: int = setting(8, "a tree's greatest depth; a lone terminal has 1", 1, MAX_DEPTH)
    max_nodes: int = setting(255, "the most nodes in a tree", 1, MAX_NODES)
    initial_depth: Range = setting((1, 6), "the range of the first trees' depths", -1e9, 1e9)
    constants: Range | None = setting(None, "the range of random constants", -1e9, 1e9)
    leaf_chance: float | None = setting(None, "the chance that a grown node is a leaf", 0, 1)
    constant_chance: float | None = setting(None, "the chance that a leaf is a constant", 0, 0.99)
    function_chance: float = setting(0.9, "the chance that a variation point is a function", 0, 1)
    mutation_function_chance: float | None = setting(None, "mutation's own function_chance", 0, 1)
    mutation_depth: int = setting(4, "the deepest subtree that mutation grows", 1, MAX_DEPTH)

    @classmethod
    def over(cls, vocabulary: Vocabulary, **settings: Any) -> Self:
        """Makes the trees over a vocabulary, ready to use, with no config.

        Args:
            vocabulary: The terminals and functions, and the number of trees in a genome.
            **settings: Any of the class's settings, such as `max_nodes` or `constants`.
                Unless it is given, `initial_depth` is cut to `max_depth`.

        >>> trees = Trees.over(Vocabulary(Primitives(("x", "y"))), max_depth=3)
        >>> trees.length, trees.initial_depth
        (7, (1, 3))
        """
        trees = cls(**settings)
        if "initial_depth" not in settings:
            low, high = trees.initial_depth
            trees.initial_depth = low, min(high, trees.max_depth)
        trees.load(vocabulary)
        return trees

    @classmethod
    def with_room(cls, primitives: Primitives, roles: int, depth: int) -> Self:
        """Makes trees that can run given rules of up to this depth. They are not for breeding."""
        return cls.over(Vocabulary(primitives, roles), max_depth=depth, initial_depth=(1, 1))

    @classmethod
    def for_rules(
        cls, primitives: Primitives, individuals: Sequence[Rules], least: int = 8
    ) -> Self:
        """Makes trees that can encode and run these individuals, with a depth of `least` or more.

        The depth and the length are rounded up, so that few distinct programs are compiled.
        """
        rules = [rule for each in individuals for rule in each]
        depth = max(-(-max(rule.depth for rule in rules) // 8) * 8, least)
        trees = cls.with_room(primitives, len(individuals[0]), depth)
        trees.length = max(256, 1 << (max(rule.size for rule in rules) - 1).bit_length())
        return trees

    def load(self, vocabulary: Vocabulary) -> None:
        """Binds the trees to a vocabulary, and sets `space` and `length`."""
        super().load(vocabulary)
        low, high = self.initial_depth
        if not (type(low) is type(high) is int and low >= 1 and high <= self.max_depth):
            raise InputError(
                f"config.trees.initial_depth {self.initial_depth} must be whole numbers from 1 to "
                f"config.trees.max_depth ({self.max_depth})"
            )
        limits = (self.max_depth, self.max_nodes, self.constants, vocabulary.grammar)
        self.space = TreeSpace(self.primitives, *limits, self.leaf_chance, self.constant_chance)
        self.vocabulary, self.length, self._depths = vocabulary, self.space.length, (low, high)

    def sample(self, key: Array) -> Tree:
        """Samples one `[T, L]` genome by ramped half-and-half. Use `vmap` for a population.

        >>> trees = Trees.over(Vocabulary(Primitives(("x", "y")), roles=2), max_depth=3)
        >>> keys = jax.random.split(jax.random.key(0), 5)
        >>> jax.jit(jax.vmap(trees.sample))(keys).tokens.shape
        (5, 2, 7)
        """
        return ramped_half_and_half(self.space, self._depths, self.roles)(key)

    def operators(self, regrow: variation.RegrowFn | None = None) -> dict[str, VaryFn]:
        """The variation operators by name. Each maps a key and two `[T, L]` parents to a child.

        `crossover` and `mutation` are the paper's. The others are the small mutations of `edits`
        that the vocabulary allows; a config uses one by giving it a rate.

        Args:
            regrow: Makes a mutation's child, in place of a random subtree.

        >>> list(Trees.over(Vocabulary(Primitives(("x", "y")))).operators())
        ['crossover', 'mutation', 'point', 'insertion', 'hoist', 'nudge', 'term']
        """
        space, untyped = self.space, self.space.grammar is None
        own = self.mutation_function_chance
        chance = self.function_chance if own is None else own
        known = {
            "crossover": variation.crossover(space, self.function_chance),
            "mutation": variation.mutation(space, self.mutation_depth, chance, regrow),
        }
        if untyped or space.derived:
            known |= {"point": edits.point_mutation(space), "insertion": edits.insertion(space)}
        known |= {"hoist": edits.hoist(space), "nudge": edits.nudge(space)}
        if untyped and {"+", "*"} <= set(self.primitives.names):
            known["term"] = edits.new_term(space)
        return known

    def regrow(self, key: Array, parent: Tree, role: Array, at: Array) -> Tree:
        """Replaces the subtree at node `at` of the parent's tree `role` by a random one."""
        return variation.regrow(key, self.space, parent, role, at, self.mutation_depth)

    def transplant(self, parent: Tree, role: Array, at: Array, donor: Tree, scores: Array) -> Tree:
        """Replaces the subtree at `at` of tree `role` by the donor's with the best `[L]` score."""
        return variation.transplant(self.space, parent, role, at, donor, scores)

    def assemble(self, genome: Tree) -> list[interpreter.Program]:
        """Compiles a `[T, L]` genome to a program for each role, which `execute` runs."""
        return [interpreter.assemble(self.primitives, member(genome, k)) for k in range(self.roles)]

    def execute(self, program: Any, inputs: Sequence[Array], branchless: bool = False) -> Array:
        """Computes one rule's value on every case.

        Args:
            program: One of the programs from `assemble`.
            inputs: An array for each terminal. They broadcast to one shape, that of the result.
            branchless: Whether to compute every function at each node and select one. That suits
                `vmap` over trees; jumping to the right function suits a CPU.

        >>> from bertgp_jax.genomes.parsing import read
        >>> trees = Trees.over(Vocabulary(Primitives(("x", "y"))), max_depth=3)
        >>> genome = member(trees.encode([(read(trees.primitives, "x * y + 1"),)]), 0)
        >>> (program,) = trees.assemble(genome)
        >>> trees.execute(program, [np.array([1.0, 2.0]), np.array(10.0)]).tolist()
        [11.0, 21.0]
        """
        return interpreter.execute(self.primitives, program, inputs, self.max_depth, branchless)

    def reads(self, program: Any) -> Array:
        """`[terminals]` Whether an assembled program reads each terminal."""
        return interpreter.reads(self.primitives, program)

    def expressions(self, genome: Tree) -> Rules:
        """Decodes one `[T, L]` genome into an `Expression` for each role, on the host."""
        trees = (member(genome, role) for role in range(self.roles))
        return tuple(text.to_expression(self.primitives, tree) for tree in trees)

    def encode(self, individuals: Sequence[Rules]) -> Tree:
        """Encodes individuals as `[P, T, L]` genomes. `expressions` decodes one of them.

        Args:
            individuals: `P` tuples, each with an `Expression` for every role.

        >>> trees = Trees.over(Vocabulary(Primitives(("x", "y")), roles=2), max_depth=3)
        >>> genomes = trees.encode([(Expression("x"), Expression(0.5))])
        >>> genomes.tokens.shape
        (1, 2, 7)
        >>> [str(rule) for rule in trees.expressions(member(genomes, 0))]
        ['x', '0.5']
        """
        rules = [rule for each in individuals for rule in each]
        trees: Any = text.host_trees(self.primitives, rules, self.length)
        if grammar := self.space.derived:
            table = np.zeros((2, len(rules), self.length), np.int32)
            for i, rule in enumerate(rules):
                table[:, i, : rule.size] = np.asarray(parsed(self.primitives, grammar, rule)).T
            trees = Derivation(*trees, *table)
        shape = len(individuals), self.roles, -1
        return jax.device_put(jax.tree.map(lambda field: field.reshape(shape), trees))

    def unfolded(self, genome: Tree) -> tuple[Tree, Array]:
        """The genome as a plain `Tree`, and `[T, L]` which of its constants may be fitted."""
        return Tree(*genome[:3]), free_constants(self.space.grammar, genome)

    def with_constants(self, genome: Tree, values: Array) -> Tree:
        """The genome with these `[T, L]` values for its constants."""
        return genome._replace(values=values)

    def holds(self, rule: Expression) -> bool:
        """Whether a rule is within the limits, the vocabulary and any BNF grammar."""
        return self.space.holds(rule)

    def size(self, genomes: Tree) -> Any:
        """`[P]` The number of nodes in each of `[P, T, L]` genomes."""
        return (genomes.tokens != PAD).sum(axis=(1, 2))

    def measures(self) -> Mapping[str, MeasureFn]:
        """The complexity measures by name. Some need the terminals' dimensions or ranges."""
        known = {name: functools.partial(each, self.primitives) for name, each in MEASURES.items()}
        primitives, vocabulary = self.primitives, self.vocabulary
        if vocabulary.dimensions:
            gap = functools.partial(dimension_gap, result=vocabulary.result)
            known["dimension_gap"] = functools.partial(gap, primitives, vocabulary.dimensions)
        if vocabulary.ranges is not None:
            known["nonlinearity"] = functools.partial(
                nonlinearity.orders, primitives, vocabulary.ranges
            )
        return known

    def originals(self, genomes: Tree) -> Array:
        """`[P]` The index of each genome's first equal copy."""
        return first_copies(genomes)

    def runnable(self, genomes: Tree) -> Array:
        """`[P]` Whether each genome is within `max_depth`, which sizes the interpreter's stack."""
        return genomes.depths.max(axis=(1, 2)) <= self.max_depth

    def is_valid(self, genome: Tree) -> bool:
        """Whether a genome is within the limits, and unchanged by decoding and encoding it."""
        if self.space.derived and not all(map(self.holds, self.expressions(genome))):
            return False
        again = text.to_trees(self.primitives, self.expressions(genome), genome.tokens.shape[1])
        return all(map(np.array_equal, genome, again)) and self.runnable(rows(genome, None)).item()
