"""Refuses impossible settings, before anything compiles."""

import math
from typing import Any

from ml_collections import ConfigDict

from bertgp_jax.backend.batching import BATCHINGS
from bertgp_jax.errors import InputError, unknown
from bertgp_jax.methods.attention import ROLE_CHOICES
from bertgp_jax.runs import plugins
from bertgp_jax.runs.config import flatten
from bertgp_jax.trees.expression import MAX_DEPTH, MAX_NODES

BOUNDS: dict[str, tuple[float, float]] = {
    "seed": (0, 2**31 - 1),
    "generations": (0, 1_000_000),
    "population_size": (2, 100_000),
    "elites": (0, 100_000),
    "tournament_size": (1, 1000),
    "instances": (1, 10_000),
    "test_instances": (1, 1_000_000),
    "validation_instances": (0, 1_000_000),
    "checkpoint_seconds": (0, math.inf),
    "trees.max_depth": (1, MAX_DEPTH),
    "trees.max_nodes": (1, MAX_NODES),
    "trees.mutation_depth": (1, MAX_DEPTH),
    "trees.function_chance": (0, 1),
    "screening.oversample": (1, 1000),
    "screening.neighbours": (1, 100_000),
    "screening.radius": (0, 1e6),
    "screening.capacity": (1, 100_000),
    "screening.situations": (1, 1000),
    "guidance.utilisation": (0, 1),
    "encoder.width": (1, 4096),
    "encoder.layers": (1, 48),
    "encoder.heads": (1, 4096),
    "encoder.feed_forward": (1, 16_384),
    "encoder.steps": (0, 100_000),
    "encoder.batch_size": (2, 4096),
    "encoder.learning_rate": (1e-12, 10),
    "encoder.margin": (0, 1e6),
    "encoder.variance_weight": (0, 1e6),
}
_CHOICES = {
    "batching": BATCHINGS,
    "screening.surrogate": ("none", "knn", "encoder"),
    "guidance.scores": ("attention", "random"),
    "guidance.tree": tuple(ROLE_CHOICES),
}
_RANGES: tuple[str, ...] = (
    "shop.times",
    "shop.due_factor",
    "trees.constants",
    "trees.initial_depth",
)
_RANGES += ("shop.operations", "shop.candidates")
_PATHS = ("files.train", "files.validation", "files.test")


def validate(config: ConfigDict) -> None:
    """Checks a complete config's values, alone and against each other."""
    values = flatten(config)
    plugins.check(config.plugins)
    for key, (low, high) in BOUNDS.items():
        if values[key] is not None and not low <= values[key] <= high:
            raise InputError(f"config.{key} must lie in {low:,}..{high:,}, not {values[key]}")
    for key, known in _CHOICES.items():
        if values[key] not in known:
            raise unknown(f"config.{key}", values[key], known)
    for key in _RANGES:
        if values[key] is not None and not _is_range(values[key]):
            raise InputError(f"config.{key} must be two numbers (low, high), not {values[key]}")
    for key in _PATHS:
        if not all(isinstance(path, str) and path for path in values[key]):
            raise InputError(f"config.{key} must hold paths, not {values[key]!r:.80}")
    _check_rates(config)

    size, trees, encoder = config.population_size, config.trees, config.encoder
    low, high = trees.initial_depth
    for holds, complaint in (
        (
            config.elites < size,
            f"config.elites ({config.elites}) must be less than config.population_size ({size})",
        ),
        (
            len(config.initial_rules) <= size,
            f"config.initial_rules has more pairs than config.population_size ({size})",
        ),
        (
            config.screening.neighbours <= size,
            f"config.screening.neighbours must not exceed config.population_size ({size})",
        ),
        (
            type(low) is type(high) is int and low >= 1 and high <= trees.max_depth,
            f"config.trees.initial_depth {trees.initial_depth} must be whole numbers from 1 to "
            f"config.trees.max_depth ({trees.max_depth})",
        ),
        (
            encoder.width % encoder.heads == 0,
            f"config.encoder.heads ({encoder.heads}) must divide config.encoder.width "
            f"({encoder.width})",
        ),
        (
            -encoder.layers <= config.guidance.layer < encoder.layers,
            f"config.guidance.layer ({config.guidance.layer}) must be one of the encoder's "
            f"{encoder.layers} layers, counted from 0 or back from -1",
        ),
    ):
        if not holds:
            raise InputError(complaint)


def _is_range(value: tuple[Any, ...]) -> bool:
    numbers = all(type(bound) in (int, float) and abs(bound) <= 1e9 for bound in value)
    return len(value) == 2 and numbers and value[0] <= value[1]


def _check_rates(config: ConfigDict) -> None:
    rates = config.rates.to_dict()
    known = [*plugins.BUILT_IN_OPERATORS, *plugins.of_kind(config.plugins, plugins.Operator)]
    for name in rates:
        if name not in known:
            raise unknown("operator in config.rates:", name, known)
    for name in known:
        if name not in rates:
            raise InputError(f"the operator {name!r} needs a rate: set config.rates.{name}")
    if min(rates.values()) < 0 or not math.isclose(sum(rates.values()), 1, abs_tol=1e-6):
        listed = ", ".join(f"{name} {rate:g}" for name, rate in rates.items())
        raise InputError(
            f"config.rates must not be negative and must sum to 1, not {sum(rates.values()):g} "
            f"({listed})"
        )
