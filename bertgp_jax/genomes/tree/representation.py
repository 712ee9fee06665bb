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
    name, group, default = "tree", "trees", True
    offers = ("tokens", "edits", "parsing", "unfolding", "trees")

    max_depth: int = setting(8, "of each tree; a lone terminal has depth 1", 1, MAX_DEPTH)
    max_nodes: int = setting(255, "of each tree", 1, MAX_NODES)
    initial_depth: Range = setting((1, 6), "of the first population's trees", -1e9, 1e9)
    constants: Range | None = setting(None, "the range of random constants", -1e9, 1e9)
    leaf_chance: float | None = setting(None, "that a grown node is a leaf", 0, 1)
    constant_chance: float | None = setting(None, "that a random leaf is a constant", 0, 0.99)
    function_chance: float = setting(0.9, "that a random point is a function", 0, 1)
    mutation_function_chance: float | None = setting(None, "the same in mutation", 0, 1)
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
        """For running trees of up to this depth, not for breeding them."""
        return cls.over(Vocabulary(primitives, roles), max_depth=depth, initial_depth=(1, 1))

    @classmethod
    def for_rules(
        cls, primitives: Primitives, individuals: Sequence[Rules], least: int = 8
    ) -> Self:
        """With room for given rules. The room takes few values, so few programs are compiled."""
        rules = [rule for each in individuals for rule in each]
        depth = max(-(-max(rule.depth for rule in rules) // 8) * 8, least)
        trees = cls.with_room(primitives, len(individuals[0]), depth)
        trees.length = max(256, 1 << (max(rule.size for rule in rules) - 1).bit_length())
        return trees

    def load(self, vocabulary: Vocabulary) -> None:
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
        return ramped_half_and_half(self.space, self._depths, self.roles)(key)

    def operators(self, regrow: variation.RegrowFn | None = None) -> dict[str, VaryFn]:
        """Beside the usual two, small edits, which a config uses by giving them a rate."""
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
        sums = untyped and {"+", "*"} <= set(self.primitives.names)
        return known | ({"term": edits.new_term(space)} if sums else {})

    def regrow(self, key: Array, parent: Tree, role: Array, at: Array) -> Tree:
        return variation.regrow(key, self.space, parent, role, at, self.mutation_depth)

    def transplant(self, parent: Tree, role: Array, at: Array, donor: Tree, scores: Array) -> Tree:
        return variation.transplant(self.space, parent, role, at, donor, scores)

    def assemble(self, genome: Tree) -> list[interpreter.Program]:
        return [interpreter.assemble(self.primitives, member(genome, k)) for k in range(self.roles)]

    def execute(self, program: Any, inputs: Sequence[Array], branchless: bool = False) -> Array:
        return interpreter.execute(self.primitives, program, inputs, self.max_depth, branchless)

    def expressions(self, genome: Tree) -> Rules:
        trees = (member(genome, role) for role in range(self.roles))
        return tuple(text.to_expression(self.primitives, tree) for tree in trees)

    def encode(self, individuals: Sequence[Rules]) -> Tree:
        """`[P, roles, L]` genomes."""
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
        return Tree(*genome[:3]), free_constants(self.space.grammar, genome)

    def with_constants(self, genome: Tree, values: Array) -> Tree:
        return genome._replace(values=values)

    def holds(self, rule: Expression) -> bool:
        return self.space.holds(rule)

    def size(self, genomes: Tree) -> Any:
        return (genomes.tokens != PAD).sum(axis=(1, 2))

    def measures(self) -> Mapping[str, MeasureFn]:
        known = {name: functools.partial(each, self.primitives) for name, each in MEASURES.items()}
        primitives, words = self.primitives, self.vocabulary
        if words.dimensions:
            gap = functools.partial(dimension_gap, result=words.result)
            known["dimension_gap"] = functools.partial(gap, primitives, words.dimensions)
        if words.ranges is not None:
            known["nonlinearity"] = functools.partial(nonlinearity.orders, primitives, words.ranges)
        return known

    def originals(self, genomes: Tree) -> Array:
        return first_copies(genomes)

    def runnable(self, genomes: Tree) -> Array:
        return genomes.depths.max(axis=(1, 2)) <= self.max_depth

    def is_valid(self, genome: Tree) -> bool:
        """Within the limits, and the same again after being written out and read back."""
        if self.space.derived and not all(map(self.holds, self.expressions(genome))):
            return False
        again = text.to_trees(self.primitives, self.expressions(genome), genome.tokens.shape[1])
        return all(map(np.array_equal, genome, again)) and self.runnable(rows(genome, None)).item()
