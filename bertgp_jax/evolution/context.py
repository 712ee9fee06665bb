"""What has been fitted to the current generation, for the pieces that breed from it."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from jax import Array

from bertgp_jax.evolution.types import Population

T = TypeVar("T")


class Context(NamedTuple):
    """A piece of a recipe receives it as an argument, by having a parameter named `context`."""

    models: Mapping[str, Any]  # each model's fitted state, such as the encoder's parameters
    ranked: Population  # with the transformed fitness, by which parents are selected
    archive: Population  # with the fitness by which the elites are chosen; usually `ranked`
    elites: int  # how many
    part: Array | None = None  # under co-evolution, the number of the part that is being bred


def bound(piece: Callable[..., T], context: Context | None) -> Callable[..., T]:
    """Gives `piece` with the context passed in, if it has a parameter of that name."""
    asks = "context" in inspect.signature(piece).parameters
    return functools.partial(piece, context=context) if asks else piece
