"""Cooperative co-evolution, of an ensemble's members or of the rules of different roles."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from bertgp_jax.algorithms.guidance import Scored
from bertgp_jax.backend.batching import batched, rows
from bertgp_jax.errors import InputError
from bertgp_jax.evolution.types import Breeder, Genomes, Info, Population, Proposal, VaryFn
from bertgp_jax.genomes.expression import Expression
from bertgp_jax.genomes.tree import Trees, text
from bertgp_jax.genomes.tree.sampling import TreeSpace
from bertgp_jax.genomes.tree.tree import Tree, graft, subtree_end, with_member
from bertgp_jax.methods.ensembles import Ensemble, ensemble_of, summed
from bertgp_jax.runs.config.recipe import Choice, Recipe
from bertgp_jax.runs.run import Run


def cooperative(
    make: Callable[[Array], Breeder],
    parts: int,
    extract: Callable[[Any, Array], Any],
    insert: Callable[[Any, Array, Any], Any],
) -> Breeder:
    """Cooperative co-evolution: each equal slice of the population evolves one part of a genome.

    The other parts of its individuals are those of the last generation's best.

    Args:
        make: `make(part)` gives the breeder of a part. The part's number is traced.
        parts: The number of parts, which must divide the population's size.
        extract: `extract(genome, part)` gives what that breeder sees of an individual.
        insert: `insert(best, part, bred)` gives the individual to evaluate.
    """

    def slice_of(population: Population, part: Array) -> Population:
        size = len(population.fitness) // parts
        own = rows(population, part * size + jnp.arange(size))
        return own._replace(genomes=batched(lambda genome: extract(genome, part))(own.genomes))

    def init(key: Array, population: Population) -> dict[str, Any]:
        def start(part: Array) -> Any:
            return make(part).init(jax.random.fold_in(key, part), slice_of(population, part))

        return {"parts": lax.map(start, jnp.arange(parts))}

    def propose(key: Array, state: Any, population: Population, n: int) -> Proposal:
        best = rows(population.genomes, population.fitness.argmin())

        def breed(entry: tuple[Array, Any]) -> tuple[Genomes, Any, Info]:
            part, own = entry
            bred, own, info = make(part).propose(
                jax.random.fold_in(key, part), own, slice_of(population, part), n // parts
            )
            return batched(lambda each: insert(best, part, each))(bred), own, info

        genomes, states, info = lax.map(breed, (jnp.arange(parts), state["parts"]))
        genomes = jax.tree.map(lambda leaf: leaf.reshape(n, *leaf.shape[2:]), genomes)
        return genomes, {"parts": states}, {name: value.mean() for name, value in info.items()}

    return Breeder(init, propose)


def focused(vary: VaryFn, role: Array) -> VaryFn:
    """Varies only the parents' trees of this role. The child's others are the first parent's."""

    def operator(key: Array, first: Tree | Scored, second: Tree | Scored) -> Tree:
        child = vary(key, rows(first, role[None]), rows(second, role[None]))
        return with_member(
            first.genome if isinstance(first, Scored) else first, role, rows(child, 0)
        )

    return operator


class Sums:
    """Reads and writes the members of genomes whose trees are each a sum of `count` subtrees."""

    def __init__(self, space: TreeSpace, count: int) -> None:
        self._space, self._count = space, count
        self.max_depth = space.max_depth + count - 1

    def extract(self, genome: Tree, number: Array) -> Tree:
        """Returns the member with this number, as a `[T, L]` genome of its own."""
        blank = text.parse(self._space.primitives, "0", self._space.length)

        def one(tree: Tree) -> Tree:
            return graft(blank, 0, tree, self._root(tree, number), self.max_depth)[0]

        return jax.vmap(one)(genome)

    def insert(self, genome: Tree, number: Array, member: Tree) -> Tree:
        """Returns the genome with `member` in place of the member with this number."""

        def one(tree: Tree, donor: Tree) -> Tree:
            return graft(tree, self._root(tree, number), donor, 0, self.max_depth)[0]

        return jax.vmap(one)(genome, member)

    def sampler(self, sample: Callable[[Array], Tree]) -> Callable[[Array], Tree]:
        """Makes a sampler of sums from a sampler of single members."""

        def draw(key: Array) -> Tree:
            members = batched(sample)(jax.random.split(key, self._count))
            zeros = [summed([Expression(0.0)] * self._count)] * members.tokens.shape[1]
            length = self._count * (self._space.length + 1) - 1
            start = text.to_trees(self._space.primitives, zeros, length)
            return lax.fori_loop(
                0, self._count, lambda k, g: self.insert(g, k, rows(members, k)), start
            )

        return draw

    def _root(self, tree: Tree, number: Array) -> Array:
        """Finds a member's first node. In prefix order, all additions precede the members."""
        first = jnp.int32(self._count - 1)
        return lax.fori_loop(0, number, lambda _, root: subtree_end(tree, root), first)


def _in_parts(recipe: Recipe, parts: int, *ways: Callable[..., Any]) -> Recipe:
    """Splits the population and its elites. `ways` are `cooperative`'s `extract` and `insert`."""
    size, elites = recipe.config.population_size, -(-recipe.elites // parts)
    if size % parts or size // parts <= max(elites, 1):
        raise InputError(
            f"config.population_size ({size}) must split into {parts} equal parts, each with room "
            "beside its share of config.elites"
        )
    return recipe.replace(
        elites=elites, around_generation=lambda make: cooperative(make, parts, *ways)
    )


class Members(Ensemble):
    """Co-evolves the members of an ensemble, each in its own slice of the population."""

    name, needs = "coevolution", ("instances", "trees")

    def apply(self, recipe: Recipe) -> Recipe:
        """Makes each genome a sum of members, and breeds one member in each slice."""
        self.check_room(recipe)
        if "+" not in recipe.genome.primitives.names:
            raise InputError("an ensemble needs + in config.trees.functions")
        sums = Sums(recipe.genome.space, self.members)
        return _in_parts(recipe, self.members, sums.extract, sums.insert).replace(
            sample=sums.sampler(recipe.sample),
            evaluated=Trees.with_room(
                recipe.genome.primitives, recipe.genome.roles, sums.max_depth
            ),
            offers=recipe.offers - {"parsing"},
            choose=self._members,
        )

    def _members(self, run: Run) -> Choice:
        """Splits the champion's sum into its members."""
        members = [run.champion()]
        for _ in range(self.members - 1):
            members[:1] = zip(*(rule.arguments for rule in members[0]), strict=True)
        return ensemble_of(members)


class Roles(Ensemble):
    """Co-evolves the roles, such as routing and sequencing, each in a slice of the population."""

    name, needs = "roles", ("tokens",)

    def apply(self, recipe: Recipe) -> Recipe:
        """Splits the population by role, and restricts each slice's variation to its role."""

        def insert(best: Tree, role: Array, bred: Tree) -> Tree:
            return with_member(best, role, rows(bred, role))

        recipe = recipe.add(around_vary=lambda vary, context: focused(vary, context.part))
        return _in_parts(recipe, recipe.genome.roles, lambda genome, role: genome, insert)


PLUGINS = (Members, Roles)
