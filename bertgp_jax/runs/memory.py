"""Refuses a run whose arrays cannot fit. Each key has a limit, but their products can be huge."""

from typing import Any

import jax

from bertgp_jax.backend import machine
from bertgp_jax.backend.programs import cached_recently
from bertgp_jax.errors import InputError
from bertgp_jax.evolution.breeding import generation_key
from bertgp_jax.runs.config.setup import Setup
from bertgp_jax.runs.engine import program_key

_FEW_GENOMES, _FEW_INSTANCES = 10_000, 4
"""Up to these counts, genomes and instances always fit, so their sizes need not be traced."""


def check_memory(setup: Setup) -> None:
    """Refuses a setup that needs more memory than there is. The estimate is a lower bound."""
    needs = cached_recently(
        "memory", (setup.revision, program_key(setup)), lambda: _needs(setup), 8
    )
    if (total := sum(needs.values())) > machine.memory():
        raise InputError(
            f"the run needs at least {total / 1e9:,.0f} GB, and this job has "
            f"{machine.memory() / 1e9:,.0f}; most goes to {max(needs, key=needs.__getitem__)}"
        )


def _needs(setup: Setup) -> dict[str, float]:
    """Estimates the bytes of the run's largest arrays, by the settings that they grow with."""
    config, task, recipe, *_ = setup
    size = config.population_size
    held = {"config.population_size": 3 * size, **dict(recipe.genomes_held)}
    needs = dict(recipe.memory)
    if sum(held.values()) > _FEW_GENOMES:
        genome = _bytes(jax.eval_shape(recipe.sample, generation_key(0, 0)))
        needs |= {f"{what} × the genome's length": n * genome for what, n in held.items()}
    needs["config.population_size × config.instances"] = 4 * size * config.instances
    held_out = config.validation_instances or 0
    needs["config.population_size × config.validation_instances"] = size * held_out
    if "instances" in task.offers and not task.sizes and config.instances > _FEW_INSTANCES:
        # Drawing an instance takes about as much again.
        instance = 2 * _bytes(jax.eval_shape(task.sample, generation_key(0, 0)))
        needs["config.instances × the size of one"] = config.instances * instance
    return needs


def _bytes(shapes: Any) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(shapes))
