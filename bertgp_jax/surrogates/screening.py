"""Preselection: breed a large brood, and simulate only the children that a surrogate favours."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from bertgp_jax.backend.batching import concatenate, rows
from bertgp_jax.backend.indexing import put, take
from bertgp_jax.evolution.breeding import side_key, stateless, unchanged
from bertgp_jax.evolution.selection import best
from bertgp_jax.evolution.types import Breeder, Genomes, Info, Population, Proposal, Surrogate
from bertgp_jax.surrogates.archive import Archive, empty_archive


class Described(NamedTuple):
    """Genomes with their phenotypes, as a screening surrogate receives them."""

    genomes: Genomes
    phenotypes: Array  # [n, F]


ChooseFn = Callable[[Population, Described, Array, int], tuple[Array, Info]]
"""`choose(population, brood, order, n)` picks `n` of a brood whose `order` is best first."""


def nearest_neighbours(k: int = 1) -> Surrogate:
    """The mean fitness of the `k` nearest phenotypes of the last generation; ties by position."""

    def remember(key: Array, population: Population) -> dict[str, Array]:
        return {"phenotypes": population.genomes.phenotypes, "fitness": population.fitness}

    def predict(known: dict[str, Array], brood: Described) -> Array:
        def estimate(phenotype: Array) -> Array:
            distances = _squared_distances(known["phenotypes"], phenotype)
            nearest = distances.argmin()[None] if k == 1 else distances.argsort(stable=True)[:k]
            return known["fitness"][nearest].mean()

        return lax.map(estimate, brood.phenotypes, batch_size=256)

    def blank(key: Array, population: Population) -> dict[str, Array]:
        return {name: jnp.zeros_like(value) for name, value in remember(key, population).items()}

    return Surrogate(blank, lambda key, _, population: (remember(key, population), {}), predict)


def remembering_neighbours(k: int, generations: int) -> Surrogate:
    """The same over several generations, each individual with its rank in its own."""

    def init(key: Array, population: Population) -> Archive:
        return empty_archive(generations, population.genomes.phenotypes, population.fitness)

    def update(key: Array, archive: Archive, population: Population) -> tuple[Archive, Info]:
        fitness = population.fitness
        rank = jnp.searchsorted(jnp.sort(fitness), fitness).astype(fitness.dtype)
        return archive.added(population.genomes.phenotypes, rank), {}

    def predict(archive: Archive, brood: Described) -> Array:
        phenotypes, ranks = archive.flat()
        unfilled = jnp.arange(len(ranks)) >= archive.filled * archive.fitness.shape[1]

        def estimate(phenotype: Array) -> Array:
            distances = jnp.where(unfilled, jnp.inf, _squared_distances(phenotypes, phenotype))
            return ranks[lax.top_k(-distances, k)[1]].mean()

        return lax.map(estimate, brood.phenotypes, batch_size=64)

    return Surrogate(init, update, predict)


def scored_by(score: Callable[[Genomes], Array]) -> Surrogate:
    """A surrogate from a function of the genomes, such as a fitted encoder's score."""
    return Surrogate(stateless, unchanged, lambda state, brood: score(brood.genomes))


def clearing(
    radius: float, capacity: int, elites: int, ranked: Population | None = None
) -> ChooseFn:
    """Takes children best first, passing over those whose niche is full.

    A niche is full when `capacity` elites or taken children lie within `radius` of the child.
    Cleared children fill up, best first, only if too few are left. The elites are the best of
    `ranked`, which by default is the population itself.
    """

    def choose(
        population: Population, brood: Described, order: Array, n: int
    ) -> tuple[Array, Info]:
        in_order = brood.phenotypes[order]
        keepers = population.genomes.phenotypes[best(ranked or population, elites)]

        def consider(carry: tuple[Array, ...]) -> tuple[Array, ...]:
            i, kept, count, taken = carry
            near = _squared_distances(kept, take(in_order, i)) <= radius**2
            stays = (near & (jnp.arange(len(kept)) < count)).sum() < capacity
            return i + 1, put(kept, take(in_order, i), count), count + stays, put(taken, stays, i)

        def unfinished(carry: tuple[Array, ...]) -> Array:
            return (carry[0] < len(order)) & (carry[2] < elites + n)

        kept, taken = jnp.pad(keepers, ((0, n), (0, 0))), jnp.zeros(len(order), bool)
        start: tuple[Array, ...] = jnp.int32(0), kept, jnp.int32(elites), taken
        seen, _, count, taken = lax.while_loop(unfinished, consider, start)
        return order[jnp.argsort(~taken, stable=True)[:n]], {"cleared": seen - (count - elites)}

    return choose


def screened(
    breeder: Breeder,
    surrogate: Surrogate,
    describe: Callable[[Genomes], Array],
    choose: ChooseFn,
    oversample: int = 3,
) -> Breeder:
    """Breeds `oversample` times the population, and lets `choose` pick by the surrogate's order.

    The surrogate and `choose` see genomes as `Described`, so phenotypes are computed once.
    """

    def described(population: Population) -> Population:
        genomes = population.genomes
        return population._replace(genomes=Described(genomes, describe(genomes)))

    def init(key: Array, population: Population) -> dict[str, Any]:
        fitted = surrogate.init(side_key(key, "surrogate"), described(population))
        return {"surrogate": fitted, "inner": breeder.init(key, population)}

    def propose(key: Array, state: Any, population: Population, n: int) -> Proposal:
        count = len(population.fitness)
        children, inner, bred = breeder.propose(key, state["inner"], population, oversample * count)
        everyone = concatenate(population.genomes, children)
        both = Described(everyone, describe(everyone))  # one call, so it is compiled once
        known = population._replace(genomes=rows(both, slice(count)))
        brood = rows(both, slice(count, None))
        fitted, fit = surrogate.update(side_key(key, "surrogate"), state["surrogate"], known)
        order = jnp.argsort(surrogate.predict(fitted, brood), stable=True)
        chosen, choice = choose(known, brood, order, n)
        return rows(children, chosen), {"surrogate": fitted, "inner": inner}, bred | fit | choice

    return Breeder(init, propose)


def _squared_distances(phenotypes: Array, phenotype: Array) -> Array:
    return ((phenotypes - phenotype) ** 2).sum(axis=-1)
