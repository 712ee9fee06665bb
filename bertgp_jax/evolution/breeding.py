"""The pieces of breeding: random keys for added parts, a mixture of operators, and offspring."""

import itertools
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from bertgp_jax.backend.batching import batched, rows
from bertgp_jax.evolution.types import (
    Genomes,
    Info,
    Population,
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


def mixture(operators: Sequence[VaryFn], rates: Sequence[ArrayLike]) -> VaryFn:
    """An operator that makes each child with one of the operators.

    Args:
        operators: Each is `operator(key, first, second)`, and gives one child.
        rates: How often each is drawn, relative to the others. They may be traced.

    >>> first_or_sum = mixture([reproduction, lambda key, a, b: a + b], [0.0, 1.0])
    >>> int(first_or_sum(jax.random.key(0), 3, 4))
    7
    """

    def vary(key: Array, first: Any, second: Any) -> Any:
        choice_key, operator_key = jax.random.split(key)
        *bounds, total = itertools.accumulate(rates)
        draw = jax.random.uniform(choice_key)
        choice = sum((draw >= bound / total for bound in bounds), jnp.int32(0))
        # JAX remembers the trace of a function that it has seen, even if what that reads changes.
        branches = [lambda *given, vary=vary: vary(*given) for vary in operators]
        return lax.switch(choice, branches, operator_key, first, second)

    return vary


def offspring(
    key: Array, n: int, select: Callable[[Array, int], Array], parents: Any, vary: VaryFn
) -> Genomes:
    """Breeds `n` children, each by `vary` from two of the `parents` that `select(key, n)` picks."""
    select_key, vary_key = jax.random.split(key)
    first, second = select(select_key, 2 * n).reshape(2, n)
    pairs = rows(parents, first), rows(parents, second)
    return batched(lambda x: vary(*x))((jax.random.split(vary_key, n), *pairs))


@jax.jit
def generation_key(seed: Any, generation: Any) -> Array:
    """The key of a run's generation. Nothing else decides it, so a resumed run repeats itself."""
    return jax.random.fold_in(jax.random.key(seed, impl="threefry2x32"), generation)
