"""Benchmarks of the simulator: against Numba, and at ten times the work."""

import functools
import itertools
from pathlib import Path
from typing import Any

import jax
import numpy as np

import bertgp_jax
from bertgp_jax.backend.batching import rows
from bertgp_jax.backend.programs import Program
from bertgp_jax.domains.jobshop.terminals.basic import TERMINALS
from bertgp_jax.domains.jobshop.terminals.language import Language
from bertgp_jax.evolution.breeding import generation_key
from bertgp_jax.genomes.primitives import ARITHMETIC
from bertgp_jax.genomes.tree import Trees
from bertgp_jax.genomes.tree.sampling import random_tree
from bertgp_jax.genomes.tree.tree import Tree
from bertgp_jax.runs.config.setup import Setup, resolve
from bertgp_jax.runs.engine import problem_of
from experiments.benchmarks.timing import Numbers, fastest

TIMED_PAIR = Path(__file__).parents[3] / "shared/data/reference/gpjss_timed_pair.txt"
LANGUAGE = Language(functions=ARITHMETIC)
KEY = generation_key(0, 0)


def setup_for(scenario: str, settings: dict[str, Any] | None = None) -> Setup:
    """Returns the setup of plain GP with every basic terminal, as the Numba baseline has them."""
    overrides = {"trees.terminals": tuple(TERMINALS), "batching": "map", **(settings or {})}
    return resolve(bertgp_jax.get_config(f"gp:{scenario}", overrides))


def parsed(pairs: list[Any], length: int) -> Tree:
    """Encodes pairs of rules, given as text, as trees that are padded to `length`."""
    trees = Trees.with_room(LANGUAGE.primitives, 2, 8)
    trees.length = length
    return trees.encode([*map(LANGUAGE.read_pair, pairs)])


@functools.cache
def evolved() -> Tree:
    """Evolves 50 different pairs: the champions of generations 10, 20, ... 50 of `gp:HH` runs."""
    pairs: dict[tuple[str, str], None] = {}
    for seed in itertools.count():
        config = bertgp_jax.get_config(
            "gp:HH", {"seed": seed, "test_instances": 1, "batching": "map"}
        )
        history = bertgp_jax.run(config, progress=False).history
        pairs |= {(row["routing"], row["sequencing"]): None for row in history[10::10]}
        if len(pairs) >= 50:
            break
    return parsed(list(pairs)[:50], 255)


def repeated(genomes: Tree, times: int) -> Tree:
    """Repeats each genome. The copies differ in their padding, so that each one is simulated."""
    copies = rows(genomes, np.arange(len(genomes.tokens)).repeat(times))
    return copies._replace(values=copies.values.at[:, 0, -1].set(np.arange(len(copies.tokens))))


def _against_numba(scenario: str, genomes: Tree, repeats: int) -> Numbers:
    from experiments.benchmarks.baselines import numba_simulator

    setup = setup_for(scenario)
    problem = problem_of(setup.recipe)
    data = jax.jit(problem.sample)(KEY, ())
    ours = functools.partial(Program(problem.evaluate, one_thread=True), genomes, data)
    facts = (len(TERMINALS), scenario == "large", setup.task.scenario.queue_limit)
    numba = functools.partial(numba_simulator.evaluate, genomes, data, *facts)
    # On `large` the two round their sums differently, and float32 runs then drift apart.
    tolerance = 0.02 if scenario == "large" else 0
    np.testing.assert_allclose(ours()[0][:, 0], numba().mean(axis=1), rtol=tolerance)
    count = len(genomes.tokens) * setup.config.instances
    times = {name: t / count for name, t in fastest(repeats, ours=ours, numba=numba).items()}
    return times | {"nodes": np.count_nonzero(genomes.tokens) / len(genomes.tokens)}


def small_shop() -> Numbers:
    """Times a simulation of HH with evolved pairs, here and in Numba."""
    return _against_numba("HH", evolved(), 200)


def large_shop() -> Numbers:
    """Times a simulation of `large` with GPJSS's timed pair, or evolved ones without its file."""
    if not TIMED_PAIR.exists():
        return _against_numba("large", rows(evolved(), slice(8)), 20) | {"timed_pair": False}
    genomes = repeated(parsed([bertgp_jax.read_rules(TIMED_PAIR)], 255), 8)
    return _against_numba("large", genomes, 20) | {"timed_pair": True}


def scaling() -> Numbers:
    """Measures how the time and the compiled program's memory grow at ten times each size."""

    def prepared(genomes: Tree, settings: dict[str, Any]) -> tuple[Any, int]:
        problem = problem_of(setup_for("HH", settings).recipe)
        data = jax.jit(problem.sample)(KEY, ())
        program = jax.jit(problem.evaluate).lower(genomes, data).compile()
        use: Any = program.memory_analysis()
        size = use.argument_size_in_bytes + use.temp_size_in_bytes + use.output_size_in_bytes
        return functools.partial(program, genomes, data), size

    def grown(nodes: int) -> Tree:
        """Makes pairs of about this size that all decide alike, so the queues stay the same."""
        genome = setup_for("HH", {"trees.max_nodes": nodes - 12, "trees.max_depth": 10}).genome
        draw = jax.jit(jax.vmap(lambda key: random_tree(key, genome.space, (8, 8), 1.0)))
        trees = jax.device_get(draw(jax.random.split(KEY, 100)))
        texts = [genome.expressions(rows(trees, slice(i, i + 2))) for i in range(0, 100, 2)]
        pairs = [
            (f"(+ (+ PT WIQ) (* 0 (min 1 {r})))", f"(+ PT (* 0 (min 1 {s})))") for r, s in texts
        ]
        return parsed(pairs, nodes)

    base, deep = prepared(evolved(), {}), {"trees.max_depth": 12}
    cases = {
        "population": (base, prepared(repeated(evolved(), 10), {})),
        "instances": (base, prepared(evolved(), {"instances": 20})),
        "jobs": (base, prepared(evolved(), {"shop.jobs": 1200})),
        "tree size": (prepared(grown(25), deep), prepared(grown(250), deep)),
    }
    ratios = {}
    for name, ((small, small_bytes), (big, big_bytes)) in cases.items():
        times = fastest(10, small=small, big=big)
        ratios[f"{name} time"] = times["big"] / times["small"]
        ratios[f"{name} memory"] = big_bytes / small_bytes
    return ratios
