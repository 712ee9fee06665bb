"""Benchmarks of whole runs: against DEAP, on several cores, by stage, and from a cold start."""

import dataclasses
import functools
import itertools
import random
import statistics
import tempfile
import time
from typing import Any

import jax
import numpy as np

import bertgp_jax
from bertgp_jax.algorithms.step import breeder_of
from bertgp_jax.backend.programs import Program
from bertgp_jax.backend.sharding import Sharded
from bertgp_jax.evolution.breeding import generation_key
from bertgp_jax.evolution.types import Population, State
from bertgp_jax.methods.encoder import ranker_of
from bertgp_jax.runs.config.setup import resolve
from bertgp_jax.runs.engine import problem_of
from experiments.benchmarks.baselines import padded_encoder
from experiments.benchmarks.timing import Numbers, fastest, peak_gigabytes
from experiments.studies.common.broods import FULL_SIZE, snapshots

DEAP_GENERATIONS = 4
SEEDS = range(1, 7)
PADDED_LENGTHS = (48, 80, 128, 256, 510)
"""The padded baseline takes the shortest of these that holds the whole population."""


def _further_seeds(preset: str) -> list[bertgp_jax.Result]:
    """Runs the preset for each seed, after a first run has compiled its programs."""
    configs = [bertgp_jax.get_config(preset, {"seed": 0, "generations": 1})]
    configs += [bertgp_jax.get_config(preset, {"seed": seed}) for seed in SEEDS]
    return [bertgp_jax.run(config, progress=False) for config in configs][1:]


def against_deap() -> Numbers:
    """Times a mean run. DEAP's is scaled up from its first generations and 100 test instances."""
    from experiments.benchmarks.baselines import deap_simpy

    primitives, evolving, testing = deap_simpy.primitive_set(), [], []
    for seed in SEEDS:
        random.seed(seed)
        generations = deap_simpy.evolve(primitives)
        next(generations)  # random rules make long queues, which would flatter us
        began = time.perf_counter()
        *_, last = itertools.islice(generations, DEAP_GENERATIONS)
        evolving.append((time.perf_counter() - began) * 51 / DEAP_GENERATIONS)
        began = time.perf_counter()
        instances = [deap_simpy.random_instance() for _ in range(100)]
        deap_simpy.evaluate(max(last, key=lambda one: one.fitness), primitives, instances)
        testing.append((time.perf_counter() - began) * 2000 / 100)
    results = _further_seeds("gp:HH")
    return {
        "deap_evolving": statistics.fmean(evolving),
        "deap": statistics.fmean(evolving) + statistics.fmean(testing),
        "ours_evolving": statistics.fmean(result.history[-1]["seconds"] for result in results),
        "ours": statistics.fmean(result.seconds for result in results),
    }


def cores() -> Numbers:
    """Times a whole second generation of 500 on `large`, on one device and on all."""
    config = bertgp_jax.get_config("gp:large", {"instances": 1, "population_size": 500})
    recipe = resolve(config).recipe
    pure = bertgp_jax.search_of(problem_of(recipe), recipe.stages())

    def compiled_for(devices: list[Any]) -> bertgp_jax.Search:
        assert pure.parts.score is not None
        parts = pure.parts._replace(
            first_genomes=Program(pure.parts.first_genomes),
            breed=Program(pure.parts.breed),
            score=Sharded(pure.parts.score, devices),
        )
        return dataclasses.replace(pure, parts=parts)

    one, every = compiled_for(jax.local_devices()[:1]), compiled_for(jax.local_devices())
    arguments = (generation_key(0, 1), every.init(generation_key(0, 0)))
    times = fastest(2, one=lambda: one.step(*arguments), every=lambda: every.step(*arguments))
    return times | {"devices": jax.local_device_count()}


def stages() -> Numbers:
    """Times compiled runs of KNN-GP and BERT-SSGP, and each stage of a BERT-SSGP generation."""
    numbers = {
        preset: statistics.fmean(result.seconds for result in _further_seeds(preset))
        for preset in ("knn_gp", "bert_ssgp")
    }
    setup = resolve(bertgp_jax.get_config("bert_ssgp"))
    ranker, problem = ranker_of(setup.recipe), problem_of(setup.recipe)
    fit, attend = jax.jit(ranker.fit), jax.jit(ranker.node_scores)
    padded = jax.jit(functools.partial(padded_encoder.fit, ranker), static_argnums=0)
    draw, evaluate = jax.jit(problem.sample), Sharded(problem.evaluate)
    # Random scores cost next to nothing, which leaves breeding and preselection alone.
    blind = breeder_of(setup.changed({"guidance.scores": "random"}).recipe.stages())
    breed = jax.jit(lambda key, state, population: blind.propose(key, state, population, 50))

    def timed(key: jax.Array, state: State) -> Numbers:
        population = state.population
        longest = np.count_nonzero(population.genomes.tokens, axis=(1, 2)).max()
        length = min(size for size in PADDED_LENGTHS if size >= longest)
        params, _ = fit(key, population)
        return fastest(
            2,
            training=lambda: fit(key, population),
            padded=lambda: padded(length, key, population),
            attention=lambda: attend(params, population.genomes),
            breeding=lambda: breed(key, state.breeder, population),
            simulation=lambda: evaluate(population.genomes, draw(key, state.problem)),
        )

    cases = [timed(*snapshot) for snapshot in snapshots(setup, SEEDS, FULL_SIZE.generations)]
    return numbers | {stage: statistics.fmean(case[stage] for case in cases) for stage in cases[0]}


def command(preset: str) -> Numbers:
    """Runs a preset in a new folder, and gives its memory. The caller times the whole process."""
    with tempfile.TemporaryDirectory() as workdir:
        bertgp_jax.run(bertgp_jax.get_config(preset), workdir, progress=False)
    return {"memory": peak_gigabytes()}


def big_population() -> Numbers:
    """Measures BERT-SSGP's memory with 1,024 on `large`, then an encoder step at 510 tokens."""
    overrides = {"population_size": 1024, "generations": 1}
    config = bertgp_jax.get_config("bert_ssgp:large", overrides)
    bertgp_jax.run(config, progress=False)
    numbers = {"memory": peak_gigabytes()}

    setup = resolve(bertgp_jax.get_config("bert_ssgp:large", {"encoder.steps": 3}))
    ranker, key = ranker_of(setup.recipe), generation_key(0, 0)
    full = functools.reduce(lambda rule, _: f"(+ {rule} {rule})", range(7), "PT")
    population = Population(
        setup.genome.encode([setup.task.read((full, full))] * 50), jax.numpy.arange(50.0)[:, None]
    )
    fit = functools.partial(jax.jit(ranker.fit), key, population)
    return numbers | {"long_step": fastest(1, fit=fit)["fit"] / 3, "long_memory": peak_gigabytes()}
