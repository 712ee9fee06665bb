"""The first release's names that the modules which took their place do not have."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from bertgp_jax.evolution import selection, transforms
from bertgp_jax.evolution.types import Breeder
from bertgp_jax.genomes.tree import variation
from bertgp_jax.methods import guidance
from bertgp_jax.runs import compose


def _judged(judges: Sequence[Any], make: Callable[[Any], Breeder]) -> Breeder:
    """Breeds with `make(ranked)`, where `ranked` is the population with its transformed fitness."""

    def init(key: Any, population: Any) -> dict[str, Any]:
        return {
            "judges": [x.init() for x in judges],
            "inner": make(population).init(key, population),
        }

    def propose(key: Any, state: Any, population: Any, n: int) -> Any:
        ranked, memories, info = transforms.transformed(key, judges, state["judges"], population)
        genomes, inner, bred = make(ranked).propose(key, state["inner"], population, n)
        return genomes, {"judges": memories, "inner": inner}, info | bred

    return Breeder(init, propose)


def _guided_mutation(
    space: Any, depth: int = 4, pick_role: Any = guidance.any_role, grow: Any = None
) -> Any:
    return guidance.guided_mutation(grow or variation.at_random(space, depth), pick_role)


def _guided_crossover(space: Any, pick_role: Any = guidance.any_role) -> Any:
    return guidance.guided_crossover(functools.partial(variation.transplant, space), pick_role)


NAMES: dict[str, dict[str, Any]] = {
    "methods.attention": {
        "guided_mutation": _guided_mutation,
        "guided_crossover": _guided_crossover,
    },
    "evolution.judging": {"Judge": transforms.FitnessTransform, "judged": _judged}
    | {"on": selection.on, "places": transforms.ranks_by},
    "runs.build": {
        "build_algorithm": lambda setup, breeder=None: compose.algorithm_of(setup.recipe, breeder),
        "build_problem": lambda setup: compose.problem_of(setup.recipe.replace(around_problem=())),
        "build_breeder": lambda setup: compose.breeder_of(setup.recipe),
    },
}
