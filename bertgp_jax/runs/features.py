"""Feature selection: first-stage runs vote on the terminals, and the run proper has only those.

The first stages are ordinary runs of the same method, in subfolders, so they resume like any other.
"""

import functools
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np

from bertgp_jax.analysis import importance
from bertgp_jax.analysis.trials import Pair, texts
from bertgp_jax.backend.batching import batched, rows
from bertgp_jax.evolution.algorithm import generation_key
from bertgp_jax.evolution.breeding import side_key
from bertgp_jax.jobshop.scenarios import SCENARIOS
from bertgp_jax.runs import folder
from bertgp_jax.runs.config import with_overrides
from bertgp_jax.runs.engine import bench_for, engine_for
from bertgp_jax.runs.progress import Run, evolve
from bertgp_jax.runs.setup import Setup, resolve
from bertgp_jax.runs.shops import HISTORY
from bertgp_jax.trees.sampling import ramped_half_and_half
from bertgp_jax.trees.text import to_expression

OFFERED = 1000
"""How many random individuals are offered as mimics."""


def with_selected_features(setup: Setup, path: Path | None, show: bool) -> tuple[Setup, int]:
    """The setup of the run proper, and the simulations that finding it took."""
    config, settings, bench = setup.config, setup.config.features, bench_for(setup)
    if settings.selection == "voting":
        stages = [_stage(setup, path, number, {}, show) for number in range(settings.voters)]
        voters = [stage.ranked()[0][1] for stage in stages]
    else:
        changes = {"niching.method": "clearing", **_shorter_simulations(setup)}
        stages = [_stage(setup, path, 0, changes, show)]
        voters = stages[0].distinct()[: settings.voters]

    before = bench.simulations
    mean = functools.partial(bench.validate, count=setup.trial_instances)
    selected = importance.elected(mean, voters, config.trees.terminals)
    changes = {"trees.terminals": tuple(selected), "initial_rules": ()}
    narrowed = _changed(setup, changes)
    carried = [bench.read(pair) for pair in config.initial_rules]
    if settings.adaptation != "none":
        ranked = sorted((e for stage in stages for e in stage.ranked()), key=lambda entry: entry[0])
        promising = ranked[: importance.knee([fitness for fitness, _ in ranked])]
        carried += [pair for _, pair in promising]
    carried = list(dict.fromkeys(carried))[: config.population_size]
    if carried:
        if settings.adaptation == "mimic":
            carried = _mimics(narrowed, carried, voters[0])
        dropped = set(config.trees.terminals) - set(selected)
        adapted = [texts(importance.without(pair, dropped)) for pair in carried]
        narrowed = _changed(setup, changes | {"initial_rules": tuple(dict.fromkeys(adapted))})
    return narrowed, bench.simulations - before + sum(stage.simulations for stage in stages)


def _changed(setup: Setup, changes: dict[str, Any]) -> Setup:
    return resolve(with_overrides(setup.config, changes | {"features.selection": "none"}))


def _stage(
    setup: Setup, path: Path | None, number: int, changes: dict[str, Any], show: bool
) -> Run:
    seed = int(np.random.SeedSequence([setup.config.seed, number]).generate_state(1)[0] >> 1)
    changes = changes | {"seed": seed, "generations": setup.config.features.generations}
    own = _changed(setup, changes | {"ensemble.method": "none"})
    if path:
        path = path / folder.STAGES / str(number + 1)
        path.mkdir(parents=True, exist_ok=True)
    stage = Run(own, engine_for(own), path, time.perf_counter())
    stage.resume()
    evolve([stage], show, f"first stage {number + 1}")
    return stage


def _shorter_simulations(setup: Setup) -> dict[str, int]:
    """Files, and a plug-in's shops, keep their length."""
    if setup.config.scenario not in (*SCENARIOS, HISTORY):
        return {}
    jobs = len(jax.eval_shape(setup.scenario.sample, generation_key(0, 0)).release)
    return {"shop.jobs": max(round(jobs * setup.config.features.job_share), min(jobs, 10))}


def _mimics(setup: Setup, pairs: list[Pair], champion: Pair) -> list[Pair]:
    """Random rules on the selected terminals that behave most like these, role by role."""
    config, bench = setup.config, bench_for(setup)
    sample = jax.jit(batched(ramped_half_and_half(setup.space, config.trees.initial_depth)))
    keys = jax.random.split(side_key(generation_key(config.seed, 0), "mimics"), OFFERED)
    genomes = jax.device_get(sample(keys))
    routing, sequencing = (
        importance.mimics(
            [pair[role] for pair in pairs],
            [
                to_expression(setup.space.primitives, rows(genomes, (i, role)))
                for i in range(OFFERED)
            ],
            decisions.choices(bench.language.primitives),
        )
        for role, decisions in enumerate(bench.decisions(champion))
    )
    return list(zip(routing, sequencing, strict=True))
