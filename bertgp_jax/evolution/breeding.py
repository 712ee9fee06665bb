"""Breeders, and wrappers that return the type they receive."""

import zlib
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bertgp_jax.backend.batching import batched, concatenate, rows
from bertgp_jax.evolution.selection import fittest
from bertgp_jax.evolution.types import (
    Breeder,
    Info,
    Model,
    Population,
    Proposal,
    SelectFn,
    VaryFn,
)


def side_key(key: Array, name: str) -> Array:
    """A key for an added part, which leaves the stream of `key` to the part that it wraps.

    So a method that is switched off draws exactly what the method without it draws.
    """
    return jax.random.fold_in(key, np.uint32(zlib.crc32(name.encode()) | 2**31))


def stateless(key: Array, population: Population) -> tuple[()]:
    """The `init` of a part that remembers nothing."""
    return ()


def unchanged(key: Array, state: Any, population: Population) -> tuple[Any, Info]:
    """The `update` of a model that learns nothing after its `init`."""
    return state, {}


def reproduction(key: Array, first: Any, second: Any) -> Any:
    """The operator that copies its first parent."""
    return first


def mixture(operators: Sequence[VaryFn], rates: Sequence[float]) -> VaryFn:
    """Makes each child with one of the operators, drawn at these rates."""
    bounds = np.cumsum(rates)[:-1] / sum(rates)

    def vary(key: Array, first: Any, second: Any) -> Any:
        choice_key, operator_key = jax.random.split(key)
        choice = (jax.random.uniform(choice_key) >= bounds).sum(dtype=jnp.int32)
        # JAX remembers the trace of a function that it has seen, even if what that reads changes.
        branches = [lambda *given, vary=vary: vary(*given) for vary in operators]
        return lax.switch(choice, branches, operator_key, first, second)

    return vary


def breed(select: SelectFn, vary: VaryFn) -> Breeder:
    """Selects two parents for each child and varies them."""

    def propose(key: Array, state: Any, population: Population, n: int) -> Proposal:
        select_key, vary_key = jax.random.split(key)
        first, second = select(select_key, population, 2 * n).reshape(2, n)
        parents = rows(population.genomes, first), rows(population.genomes, second)
        return batched(lambda x: vary(*x))((jax.random.split(vary_key, n), *parents)), state, {}

    return Breeder(stateless, propose)


def with_elites(breeder: Breeder, elites: int, keep: SelectFn = fittest) -> Breeder:
    """Puts the `elites` that `keep` selects first, and lets the breeder fill the rest."""

    def propose(key: Array, state: Any, population: Population, n: int) -> Proposal:
        children, state, info = breeder.propose(key, state, population, n - elites)
        kept = keep(side_key(key, "elites"), population, elites)
        return concatenate(rows(population.genomes, kept), children), state, info

    return Breeder(breeder.init, propose)


def learned(state: Any, name: str) -> Any | None:
    """The fitted model of this name in a breeder's state, or None."""
    while isinstance(state, dict):
        if name in state:
            return state[name]
        state = state.get("inner")
    return None


def learning(name: str, model: Model, make: Callable[[Any], Breeder]) -> Breeder:
    """Fits a model to each generation, then breeds with `make(fitted)`."""

    def init(key: Array, population: Population) -> dict[str, Any]:
        fitted = model.init(side_key(key, name), population)
        return {name: fitted, "inner": make(fitted).init(key, population)}

    def propose(key: Array, state: Any, population: Population, n: int) -> Proposal:
        fitted, learned = model.update(side_key(key, name), state[name], population)
        genomes, inner, info = make(fitted).propose(key, state["inner"], population, n)
        return genomes, {name: fitted, "inner": inner}, learned | info

    return Breeder(init, propose)
