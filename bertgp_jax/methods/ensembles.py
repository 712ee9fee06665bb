"""Ensembles of small rules, after Wang, Mei and Zhang (GECCO 2019).

An ensemble adds its members' scores, so it is itself a rule: their sum.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from bertgp_jax.backend.batching import batched, rows, running_sum
from bertgp_jax.evolution.breeding import side_key
from bertgp_jax.evolution.types import Breeder, Genomes, Info, Population, Problem, Setting, VaryFn
from bertgp_jax.methods.attention import Scored
from bertgp_jax.trees import text
from bertgp_jax.trees.expression import Expression
from bertgp_jax.trees.sampling import TreeSpace
from bertgp_jax.trees.tree import Tree, choose, graft, subtree_end, with_member


def summed(members: Sequence[Expression]) -> Expression:
    return functools.reduce(lambda a, b: Expression("+", (a, b)), members)


def restarting(breeder: Breeder, sample: Callable[[Array], Any], cycle: int) -> Breeder:
    """Starts again from random individuals every `cycle` generations."""

    def init(key: Array, population: Population) -> dict[str, Any]:
        return {"age": jnp.zeros((), int), "inner": breeder.init(key, population)}

    def propose(
        key: Array, state: Any, population: Population, n: int
    ) -> tuple[Genomes, Any, Info]:
        bred, inner, info = breeder.propose(key, state["inner"], population, n)
        age, keys = (state["age"] + 1) % cycle, jax.random.split(side_key(key, "restart"), n)
        genomes = lax.cond(age == 0, lambda: batched(sample)(keys), lambda: bred)
        return genomes, {"age": age, "inner": inner}, info

    return Breeder(init, propose)


def in_cycles(problem: Problem, cases: int, cycle: int, boosting: bool) -> Problem:
    """Holds the training cases fixed within a cycle, and weighs them.

    Bagging draws new cases for each cycle. Boosting keeps them, and shifts weight to those on
    which the last cycle's champion fell furthest behind the best of its population.

    Args:
        problem: Its extras are the `[P, cases]` objective on each case.
        cases: Their number.
        cycle: In generations.
        boosting: Or else bagging.
    """

    def init(key: Array) -> dict[str, Array]:
        even = jnp.full(cases, 1 / cases, float)
        return {"age": jnp.zeros((), int), "key": jax.random.key_data(key), "weights": even}

    def update(key: Array, setting: Any, population: Population) -> dict[str, Array]:
        age = (setting["age"] + 1) % cycle
        after = setting | {"weights": reweighted(setting["weights"], population)}
        chosen = choose(age == 0, after if boosting else init(key), setting)
        return chosen | {"age": age}

    def sample(key: Array, setting: Any) -> tuple[Any, Array]:
        held = jax.random.wrap_key_data(setting["key"], impl="threefry2x32")
        return problem.sample(held, ()), setting["weights"]

    def evaluate(genomes: Genomes, data: Any) -> tuple[Array, Array]:
        _, values = problem.evaluate(genomes, data[0])
        return running_sum((values * data[1]).T)[:, None], values

    return Problem(sample, evaluate, Setting(init, update))


def reweighted(weights: Array, population: Population) -> Array:
    """Each weight times e to the champion's regret there, as a share of its largest regret."""
    values = population.extras
    regret = jnp.nan_to_num(values[population.fitness.argmin()] - values.min(axis=0), posinf=0)
    weights *= jnp.exp(regret / jnp.where(regret.max() > 0, regret.max(), 1))
    return weights / weights.sum()


def cooperative(
    make: Callable[[Array], Breeder],
    parts: int,
    extract: Callable[[Any, Array], Any],
    insert: Callable[[Any, Array, Any], Any],
) -> Breeder:
    """Cooperative co-evolution: each equal slice of the population evolves one part of a genome.

    The other parts of its individuals are those of the last generation's best, the context.

    Args:
        make: Gives the breeder of a part, by its traced number.
        parts: Their number, which divides the population's size.
        extract: `extract(genome, part)` is what that breeder sees of an individual.
        insert: `insert(context, part, bred)` is the individual to evaluate.
    """

    def slice_of(population: Population, part: Array) -> Population:
        size = len(population.fitness) // parts
        own = rows(population, part * size + jnp.arange(size))
        return own._replace(genomes=batched(lambda genome: extract(genome, part))(own.genomes))

    def init(key: Array, population: Population) -> dict[str, Any]:
        def start(part: Array) -> Any:
            return make(part).init(jax.random.fold_in(key, part), slice_of(population, part))

        return {"parts": lax.map(start, jnp.arange(parts))}

    def propose(
        key: Array, state: Any, population: Population, n: int
    ) -> tuple[Genomes, Any, Info]:
        context = rows(population.genomes, population.fitness.argmin())

        def breed(entry: tuple[Array, Any]) -> tuple[Genomes, Any, Info]:
            part, own = entry
            bred, own, info = make(part).propose(
                jax.random.fold_in(key, part), own, slice_of(population, part), n // parts
            )
            return batched(lambda each: insert(context, part, each))(bred), own, info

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
    """Genomes whose trees are each the sum of `count` members from `space`."""

    def __init__(self, space: TreeSpace, count: int) -> None:
        self._space, self._count = space, count
        self.max_depth = space.max_depth + count - 1

    def extract(self, genome: Tree, number: Array) -> Tree:
        """One member's `[T, L]` genome."""
        blank = text.parse(self._space.primitives, "0", self._space.length)

        def one(tree: Tree) -> Tree:
            return graft(blank, 0, tree, self._root(tree, number), self.max_depth)[0]

        return jax.vmap(one)(genome)

    def insert(self, genome: Tree, number: Array, member: Tree) -> Tree:
        def one(tree: Tree, donor: Tree) -> Tree:
            return graft(tree, self._root(tree, number), donor, 0, self.max_depth)[0]

        return jax.vmap(one)(genome, member)

    def sampler(self, sample: Callable[[Array], Tree]) -> Callable[[Array], Tree]:
        """Draws sums of members that `sample` draws."""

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
        """In prefix order all the additions come first, and then the members."""
        first = jnp.int32(self._count - 1)
        return lax.fori_loop(0, number, lambda _, root: subtree_end(tree, root), first)
