"""Preselection: breed a large brood, and simulate only the children that a surrogate favours."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from bertgp_jax.backend.indexing import put, take
from bertgp_jax.evolution.types import Genomes, Info, Population, Surrogate
from bertgp_jax.surrogates.archive import Archive, empty_archive


class Described(NamedTuple):
    """Genomes with their phenotypes, as a screening surrogate receives them."""

    genomes: Genomes
    phenotypes: Array  # [n, F]


def nearest_neighbours(k: int = 1) -> Surrogate:
    """A surrogate that gives a child the fitness of the parents that behave most like it.

    Args:
        k: How many of the last generation's nearest phenotypes are averaged. Ties go by position.

    >>> knn, known = nearest_neighbours(), Described(None, jnp.array([[0, 0], [9, 9]]))
    >>> fitted, _ = knn.update(None, None, Population(known, jnp.array([[10.0], [20.0]])))
    >>> knn.predict(fitted, Described(None, jnp.array([[8, 7]]))).tolist()
    [20.0]
    """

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
    """Makes a surrogate like `nearest_neighbours` that searches the last few `generations`.

    Fitnesses of different generations do not compare, so it averages the `k` neighbours' ranks,
    each within its own generation.
    """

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


def cleared(
    phenotypes: Array, estimates: Array, taken: Array, n: int, radius: ArrayLike, capacity: int
) -> tuple[Array, Array]:
    """Picks `n` children by their estimates, best first, passing over those whose niche is full.

    A niche is full when `capacity` phenotypes that are taken lie within `radius` of the child's.
    Children that were passed over fill up, best first, only if too few are left.

    Args:
        phenotypes: `[children, F]`.
        estimates: `[children]` Lower is better.
        taken: `[elites, F]` The phenotypes that have their places already.
        n: How many children to pick.
        radius: The Euclidean distance within which phenotypes share a niche.
        capacity: The places in a niche.

    Returns:
        The `[n]` indices of the picked children, and how many were passed over.

    >>> phenotypes, estimates = jnp.array([[0], [0], [5], [7]]), jnp.array([1.0, 2.0, 3.0, 4.0])
    >>> cleared(phenotypes, estimates, jnp.array([[5]]), 2, 0.0, 1)[0].tolist()
    [0, 3]
    """
    order, elites = jnp.argsort(estimates, stable=True), len(taken)
    in_order = phenotypes[order]

    def consider(carry: tuple[Array, ...]) -> tuple[Array, ...]:
        i, kept, count, stay = carry
        near = _squared_distances(kept, take(in_order, i)) <= radius**2
        stays = (near & (jnp.arange(len(kept)) < count)).sum() < capacity
        return i + 1, put(kept, take(in_order, i), count), count + stays, put(stay, stays, i)

    def unfinished(carry: tuple[Array, ...]) -> Array:
        return (carry[0] < len(order)) & (carry[2] < elites + n)

    kept, stay = jnp.pad(taken, ((0, n), (0, 0))), jnp.zeros(len(order), bool)
    start: tuple[Array, ...] = jnp.int32(0), kept, jnp.int32(elites), stay
    seen, _, count, stay = lax.while_loop(unfinished, consider, start)
    return order[jnp.argsort(~stay, stable=True)[:n]], seen - (count - elites)


def _squared_distances(phenotypes: Array, phenotype: Array) -> Array:
    return ((phenotypes - phenotype) ** 2).sum(axis=-1)
