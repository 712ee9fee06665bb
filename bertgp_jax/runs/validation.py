"""Refuses impossible settings, before anything compiles."""

import math
from collections.abc import Iterator
from typing import Any

from ml_collections import ConfigDict

from bertgp_jax.analysis.simplify import METHODS
from bertgp_jax.backend.batching import BATCHINGS
from bertgp_jax.errors import InputError, unknown
from bertgp_jax.methods import pareto
from bertgp_jax.methods.attention import ROLE_CHOICES
from bertgp_jax.runs import plugins
from bertgp_jax.runs.config import flatten
from bertgp_jax.trees.complexity import MEASURES
from bertgp_jax.trees.expression import MAX_DEPTH, MAX_NODES

BOUNDS: dict[str, tuple[float, float]] = {
    "seed": (0, 2**31 - 1),
    "generations": (0, 1_000_000),
    "time_limit": (0, 1e9),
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
    "encoder.memory": (0, 1000),
    "screening.memory": (0, 1000),
    "proposer.steps": (0, 100_000),
    "trial_instances": (1, 1_000_000),
    "horizon": (0, 1_000_000),
    "size.chance": (0, 1),
    "size.penalty": (0, 1e15),
    "size.buckets": (1, 100_000),
    "size.smaller_wins": (0, 1),
    "size.oversample": (1, 100),
    "size.waiting_ratio": (1, 100),
    "size.decay": (1e-3, 1),
    "size.bins": (1, 10_000),
    "size.bin_width": (1e-3, 1e6),
    "pareto.alpha": (0, 1e9),
    "pareto.reference": (1e-3, 1e9),
    "dimensions.brood": (1, 100),
    "dimensions.rate": (0, 1),
    "niching.radius": (0, 1e6),
    "niching.capacity": (1, 100_000),
    "features.voters": (1, 1000),
    "features.generations": (0, 1_000_000),
    "features.job_share": (0.001, 1),
    "simplify.every": (0, 1_000_000),
    "simplify.tolerance": (0, 100),
    "simplify.threshold": (0, 1),
    "ensemble.members": (2, 100),
}
_CHOICES = {
    "batching": BATCHINGS,
    "screening.surrogate": ("none", "knn", "encoder"),
    "screening.likeness": ("phenotype", "embedding"),
    "guidance.scores": ("attention", "random"),
    "guidance.tree": tuple(ROLE_CHOICES),
    "complexity": (*MEASURES, "dimension_gap"),
    "size.control": (
        *("none", "tarpeian", "linear", "lexicographic"),
        *("double_tournament", "waiting_room", "equalisation"),
    ),
    "pareto.method": ("none", "nsga2", "spea2", "alpha"),
    "pareto.schedule": (*pareto.SCHEDULES, "adaptive"),
    "dimensions.control": ("none", "culling", "penalty", "typed"),
    "niching.method": ("none", "clearing", "archive"),
    "features.selection": ("none", "voting", "two_stage"),
    "features.adaptation": ("none", "replace", "mimic"),
    "ensemble.method": ("none", "bagging", "boosting", "coevolution", "roles", "niches"),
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
    for name in config.simplify.methods:
        if name not in METHODS:
            raise unknown("method in config.simplify.methods:", name, METHODS)
    _check_rates(config)
    for conflicts, complaint in _conflicts(config):
        if conflicts:
            raise InputError(complaint)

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


def _conflicts(config: ConfigDict) -> Iterator[tuple[bool, str]]:
    """Whether each combination of methods that has no meaning is asked for, and what to say."""
    size, ensemble, trees = config.population_size, config.ensemble, config.trees
    if config.pareto.method != "none":
        yield config.elites < 2, "a Pareto search needs config.elites, its archive, of 2 or more"
        limit = pareto.MAX_POPULATION
        yield size > limit, f"a Pareto search takes a config.population_size of {limit:,} at most"
        yield ensemble.method != "none", "choose either config.pareto.method or an ensemble"
    yield (
        config.proposer.steps > 0
        and (config.dimensions.control == "typed" or ensemble.method == "roles"),
        "the proposer works on both rules and knows no grammar: leave out typed and roles",
    )
    yield (
        config.screening.memory > 0 and config.screening.likeness == "embedding",
        "config.screening.memory needs phenotypes, since embeddings change with the encoder",
    )
    parts = {"coevolution": ensemble.members, "roles": 2}.get(ensemble.method, 1)
    if parts > 1:
        yield (
            size % parts > 0 or size // parts <= max(-(-config.elites // parts), 1),
            f"config.population_size ({size}) must split into {parts} equal parts, each with room "
            "beside its share of config.elites",
        )
    if ensemble.method not in ("none", "roles"):
        nodes = min(trees.max_nodes, 3**trees.max_depth // 2) + 1
        yield (
            ensemble.members * nodes > MAX_NODES or ensemble.members + trees.max_depth > MAX_DEPTH,
            f"an ensemble's sum may have {MAX_NODES} nodes and depth {MAX_DEPTH} at most: lower "
            "config.ensemble.members or config.trees.max_nodes",
        )
    if ensemble.method == "coevolution":
        yield "+" not in (trees.functions or "+"), "an ensemble needs + in config.trees.functions"
        seeded = config.initial_rules or config.features.adaptation != "none"
        yield bool(seeded), "a co-evolved ensemble cannot start from given or adapted rules"
        yield config.simplify.every > 0, "a co-evolved ensemble is simplified only after the run"
    yield (
        ensemble.method == "niches" and config.niching.method == "archive",
        "an ensemble of niches uses clearing, not config.niching.method archive",
    )
    yield (
        config.simplify.every > 0 and not set(config.simplify.methods) - {"pruning"},
        "config.simplify.every needs config.simplify.methods other than pruning",
    )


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
