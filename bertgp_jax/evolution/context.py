"""What has been fitted to the current generation, for the pieces that breed from it."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from jax import Array

from bertgp_jax.evolution.types import Population

T = TypeVar("T")


class Context(NamedTuple):
    """The current generation's fitted models and rankings.

    A function of a stage receives it by having a parameter named `context`.

    Attributes:
        models: Each model's fitted state by name, such as the encoder's parameters.
        ranked: The population with its transformed fitness, by which parents are selected.
        archive: The population with the fitness by which elites are chosen; usually `ranked`.
        elites: The number of elites.
        part: Under co-evolution, the number of the part that is being bred.
    """

    models: Mapping[str, Any]
    ranked: Population
    archive: Population
    elites: int
    part: Array | None = None


def bound(piece: Callable[..., T], context: Context | None) -> Callable[..., T]:
    """Gives `piece` with the context passed in, if it has a parameter of that name."""
    asks = "context" in inspect.signature(piece).parameters
    return functools.partial(piece, context=context) if asks else piece
