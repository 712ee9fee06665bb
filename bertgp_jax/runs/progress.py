"""Takes runs through their generations, with checkpoints and metrics."""

import dataclasses
import itertools
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np
from tqdm.auto import tqdm

from bertgp_jax.analysis.trials import Pair, texts
from bertgp_jax.backend.batching import rows
from bertgp_jax.evolution.algorithm import generation_key
from bertgp_jax.evolution.types import Info
from bertgp_jax.formats.files import csv_text, write_atomically
from bertgp_jax.problems.scheduling import ROLES
from bertgp_jax.runs import checkpoint, folder
from bertgp_jax.runs.engine import Engine, simplifier_for
from bertgp_jax.runs.setup import Setup
from bertgp_jax.trees.text import to_expression


@dataclasses.dataclass
class Run:
    """One seed on its way. A checkpoint holds its state and history.

    Attributes:
        began: On the clock of `time.perf_counter`.
        earlier: The simulations that were spent before its first generation.
    """

    setup: Setup
    engine: Engine
    path: Path | None
    began: float
    earlier: int = 0
    state: Any = None
    history: list[dict[str, Any]] = dataclasses.field(default_factory=list)

    @property
    def seconds(self) -> float:
        return round(time.perf_counter() - self.began, 4)

    @property
    def simulations(self) -> int:
        return self.history[-1]["simulations"] if self.history else self.earlier

    @property
    def out_of_time(self) -> bool:
        """Whether the time limit ends the run before its last generation."""
        config = self.setup.config
        if config.time_limit is None or not 0 < len(self.history) <= config.generations:
            return False
        return self.history[-1]["seconds"] >= config.time_limit

    def resume(self) -> None:
        """Takes up the folder's checkpoint, if it has one."""
        if self.path and (source := self.path / folder.CHECKPOINT).exists():
            arrays, header = checkpoint.load(source)
            template = jax.eval_shape(self.engine.algorithm.init, generation_key(0, 0))
            self.state, self.history = (
                checkpoint.restore(template, arrays, source),
                header["history"],
            )
            self.began -= self.history[-1]["seconds"]

    def save(self) -> None:
        if self.path:
            # The table first: a run that dies between the two writes repeats them both.
            write_atomically(self.path / folder.METRICS, csv_text(self.history))
            checkpoint.save(self.path / folder.CHECKPOINT, self.state, {"history": self.history})

    def pairs(self) -> list[Pair]:
        """The population's individuals, in its order."""
        genomes, primitives = (
            jax.device_get(self.state.population.genomes),
            self.setup.space.primitives,
        )
        return [
            (
                to_expression(primitives, rows(genomes, (i, 0))),
                to_expression(primitives, rows(genomes, (i, 1))),
            )
            for i in range(len(genomes.tokens))
        ]

    def ranked(self) -> list[tuple[float, Pair]]:
        """The population with its fitness, fittest first."""
        fitness = np.asarray(self.state.population.objectives)[:, 0].tolist()
        return sorted(zip(fitness, self.pairs(), strict=True), key=lambda entry: entry[0])

    def distinct(self) -> list[Pair]:
        """Fittest first. Of individuals with one fitness, the first stands for all."""
        groups = itertools.groupby(self.ranked(), key=lambda entry: entry[0])
        return [next(group)[1] for _, group in groups]


def evolve(runs: list[Run], show: bool, label: str = "evolving") -> None:
    """Takes runs that share an engine, and have reached the same generation, to the last."""
    config, engine, start, saved = (
        runs[0].setup.config,
        runs[0].engine,
        len(runs[0].history),
        -np.inf,
    )
    with tqdm(
        range(start, config.generations + 1),
        desc="resuming" if start else label,
        initial=start,
        total=config.generations + 1,
        unit="gen",
        disable=not show,
    ) as bar:
        for generation in bar:
            runs = [run for run in runs if not run.out_of_time]
            if not runs:
                break
            keys = [generation_key(run.setup.config.seed, generation) for run in runs]
            simplifies = (
                generation and config.simplify.every and not generation % config.simplify.every
            )
            spent = [_simplify(run) if simplifies else 0 for run in runs]
            if generation:
                steps = engine.step(keys, [run.state for run in runs])
            else:
                steps = [(engine.init(key), {}) for key in keys]
            for run, (state, info), extra in zip(runs, steps, spent, strict=True):
                run.state = state
                run.history.append(_metrics(run, info, extra))
            bar.set_postfix(best=f"{min(r.history[-1]['best'] for r in runs):.1f}", refresh=False)
            due = time.perf_counter() - saved >= config.checkpoint_seconds
            if due or generation == config.generations or any(run.out_of_time for run in runs):
                for run in runs:
                    run.save()
                saved = time.perf_counter()


def _simplify(run: Run) -> int:
    """Simplifies the parents, which keep their fitness. Returns the simulations that it took."""
    simplifier, space, pairs = simplifier_for(run.setup), run.setup.space, run.pairs()
    population, before = run.state.population, simplifier.trials.simulations
    shorter = simplifier.many(pairs, pairs[int(np.asarray(population.objectives)[:, 0].argmin())])
    kept = [
        texts(new if all(space.holds(rule) for rule in new) else old)
        for old, new in zip(pairs, shorter, strict=True)
    ]
    genomes = run.setup.language.parse(kept, space.length)
    run.state = run.state._replace(population=population._replace(genomes=genomes))
    return simplifier.trials.simulations - before


def _metrics(run: Run, info: Info, extra: int) -> dict[str, Any]:
    """The next row of metrics.csv."""
    genomes, objectives, _ = jax.device_get(run.state.population)
    fitness, nodes = objectives[:, 0], np.count_nonzero(genomes.tokens, axis=(1, 2))
    champion = int(fitness.argmin())
    return {
        "generation": len(run.history),
        "seconds": run.seconds,
        "simulations": run.simulations + extra + len(fitness) * run.setup.config.instances,
        "best": float(fitness[champion]),
        "median": float(np.median(fitness)),
        "mean_nodes": float(nodes.mean()),
        "champion_nodes": int(nodes[champion]),
        **dict(zip(ROLES, run.setup.language.write(rows(genomes, champion)), strict=True)),
        **{name: value.item() for name, value in jax.device_get(info).items()},
    }
