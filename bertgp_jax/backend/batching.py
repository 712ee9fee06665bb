"""Batches a function that is written for one individual, and handles batches of pytrees."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from bertgp_jax.backend import runtime


def is_vectorised(batching: str) -> bool:
    """Whether a `batching` setting means `vmap`. By default only an accelerator uses it."""
    return batching == "vmap" or (batching != "map" and runtime.on_accelerator())


def batched(function: Callable[[Any], Any], vectorised: bool | None = None) -> Callable[[Any], Any]:
    """Maps `function` over the first axis of its argument.

    It uses `vmap` if `vectorised`, and otherwise `lax.map`. By default the device decides.
    """
    vectorised = is_vectorised("auto") if vectorised is None else vectorised
    return jax.vmap(function) if vectorised else functools.partial(lax.map, function)


def batch_size(batch: Any) -> int:
    """Returns the length of a pytree's first axis."""
    return len(jax.tree.leaves(batch)[0])


def capacity(count: int, least: int) -> int:
    """Rounds `count` up to `least` times a power of 4, so that few shapes need compiling."""
    return least if count <= least else capacity(count, 4 * least)


def rows(batch: Any, at: Any) -> Any:
    """Returns `leaf[at]` for each leaf of a pytree."""
    return jax.tree.map(lambda leaf: leaf[at], batch)


def running_sum(terms: Any) -> Any:
    """Adds along the first axis, in order. The order of `sum` can depend on the batch's size."""
    return lax.scan(lambda total, term: (total + term, None), terms[0], terms[1:])[0]


def concatenate(*batches: Any) -> Any:
    """Joins pytrees along their first axis."""
    return jax.tree.map(lambda *leaves: jnp.concatenate(leaves), *batches)


@jax.custom_batching.custom_vmap
def largest(value: Array) -> Array:
    """Returns the value, or under `vmap` the batch's maximum.

    A `lax.cond` or `lax.switch` on the result stays a branch, where `vmap` would make it a select.
    """
    return value


@largest.def_vmap
def _largest_of_batch(size: int, is_batched: list[bool], values: Array) -> tuple[Array, bool]:
    return largest(values.max(axis=0)), False
