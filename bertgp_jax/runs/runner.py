"""Runs a config to its end: the generations, the checkpoints, the test and the files."""

import dataclasses
import functools
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict
from tqdm.auto import tqdm

from bertgp_jax.backend import runtime
from bertgp_jax.backend.batching import rows
from bertgp_jax.evolution.algorithm import generation_key
from bertgp_jax.evolution.breeding import learned
from bertgp_jax.evolution.types import Algorithm, Info, State
from bertgp_jax.formats.files import csv_text, write_atomically
from bertgp_jax.problems.held_out import held_out
from bertgp_jax.reports import plots
from bertgp_jax.runs import checkpoint, folder
from bertgp_jax.runs.build import build_algorithm
from bertgp_jax.runs.result import Result
from bertgp_jax.runs.setup import Setup, resolve

NAMED_PAIRS = (("CT", "SPT"), ("CT", "EDD"), ("CT", "CR"), ("ET", "SPT"), ("EA", "FIFO"))
"""The pairs that a result is shown beside."""

Row = dict[str, Any]


@dataclasses.dataclass
class _Progress:
    """What a checkpoint holds."""

    state: State
    history: list[Row]


class Engine:
    """The compiled programs of a config, which serve every seed and number of generations."""

    def __init__(self, setup: Setup, algorithm: Algorithm | None = None) -> None:
        self.algorithm = algorithm or build_algorithm(setup)
        self._count = setup.config.test_instances
        self._held_out = held_out(setup.scenario, setup.full_language, [setup.objective])

    def test(self, pairs: list[tuple[str, str]]) -> list[float]:
        """Each pair's mean objective on the test set."""
        distinct = list(dict.fromkeys(pairs))
        means = self._held_out(distinct, "test", self._count)[..., 0].mean(axis=1)
        return [float(means[distinct.index(pair)]) for pair in pairs]

    @functools.cached_property
    def named_rules(self) -> dict[str, float]:
        return dict(zip(map(" + ".join, NAMED_PAIRS), self.test(list(NAMED_PAIRS)), strict=True))


_latest: list[tuple[Any, Engine]] = []


def engine_for(setup: Setup) -> Engine:
    """The latest engine if it serves this config too, so that further seeds compile nothing."""
    config = setup.config
    settings = config.to_dict() | dict.fromkeys(("seed", "generations", "checkpoint_seconds"))
    # Plug-ins are compared as objects, and by digest too: a notebook can change what they read.
    key = (settings, folder.plain(config)["plugins"], jax.config.values["jax_enable_x64"])
    if not _latest or _latest[0][0] != key:
        _latest[:] = [(key, Engine(setup))]
    return _latest[0][1]


def run(
    config: ConfigDict,
    workdir: str | Path | None = None,
    *,
    progress: bool = True,
    algorithm: Algorithm | None = None,
) -> Result:
    """Evolves a pair of rules, and tests it.

    Args:
        config: From `get_config`.
        workdir: The run's folder. Running again resumes from it. None writes nothing.
        progress: Whether to show a progress bar on standard error.
        algorithm: Your own composition, in place of the one that the config describes.

    Raises:
        InputError: For a bad config, or a folder that belongs to another run or process.
    """
    began = time.perf_counter()
    setup = resolve(config)
    runtime.enable_cache()
    runtime.warn_if_late()
    engine = engine_for(setup) if algorithm is None else Engine(setup, algorithm)
    if workdir is None:
        return _conclude(
            setup, engine, _evolve(setup, engine, None, lambda _: None, began, progress), began
        )

    path = Path(workdir)
    with folder.locked(path):
        folder.claim(path, setup.config)
        if (path / folder.RESULT).exists():
            result = Result.load(path)
            if result.generations == setup.config.generations:
                return result
        resumed = _resume(path, engine.algorithm)
        began -= resumed.history[-1]["seconds"] if resumed else 0
        reached = _evolve(setup, engine, resumed, functools.partial(_save, path), began, progress)
        result = _conclude(setup, engine, reached, began)
        _write_population(path, setup, reached.state)
        write_atomically(
            path / folder.PLOT,
            plots.convergence(
                result.history, result.objective, f"{result.scenario}, seed {result.seed}"
            ),
        )
        result.save(path)  # last, so that its presence means that the folder is complete
        return result


def describe_generation(setup: Setup, generation: int, state: State, info: Info) -> Row:
    """A row of metrics.csv, without its time."""
    genomes, objectives, _ = jax.device_get(state.population)
    fitness, nodes = objectives[:, 0], np.count_nonzero(genomes.tokens, axis=(1, 2))
    champion = int(fitness.argmin())
    routing, sequencing = setup.language.write(rows(genomes, champion))
    return {
        "generation": generation,
        "simulations": (generation + 1) * len(fitness) * setup.config.instances,
        "best": float(fitness[champion]),
        "median": float(np.median(fitness)),
        "mean_nodes": float(nodes.mean()),
        "champion_nodes": int(nodes[champion]),
        **{name: value.item() for name, value in jax.device_get(info).items()},
        "routing": routing,
        "sequencing": sequencing,
    }


def _evolve(
    setup: Setup,
    engine: Engine,
    reached: _Progress | None,
    save: Callable[[_Progress], None],
    began: float,
    show: bool,
) -> _Progress:
    config, algorithm = setup.config, engine.algorithm
    history = reached.history if reached else []
    saved = -np.inf
    bar = tqdm(
        range(len(history), config.generations + 1),
        desc="resuming" if reached else "evolving",
        initial=len(history),
        total=config.generations + 1,
        unit="gen",
        disable=not show,
    )
    with bar:
        for generation in bar:
            key = generation_key(config.seed, generation)
            state, info = (
                algorithm.step(key, reached.state) if reached else (algorithm.init(key), {})
            )
            row = describe_generation(setup, generation, state, info)
            history.append({"generation": generation, "seconds": _since(began)} | row)
            reached = _Progress(state, history)
            bar.set_postfix(best=f"{row['best']:.1f}", nodes=row["champion_nodes"], refresh=False)
            if generation == config.generations or _since(saved) >= config.checkpoint_seconds:
                save(reached)
                saved = time.perf_counter()
    assert reached is not None
    return reached


def _since(moment: float) -> float:
    return round(time.perf_counter() - moment, 4)


def _conclude(setup: Setup, engine: Engine, reached: _Progress, began: float) -> Result:
    config, last = setup.config, reached.history[-1]
    (test_objective,) = engine.test([(last["routing"], last["sequencing"])])
    return Result(
        routing=last["routing"],
        sequencing=last["sequencing"],
        scenario=config.scenario,
        objective=config.objective,
        test_objective=test_objective,
        test_instances=config.test_instances,
        named_rules=dict(engine.named_rules),
        seed=config.seed,
        generations=config.generations,
        simulations=last["simulations"],
        seconds=_since(began),
        history=reached.history,
    )


def _save(path: Path, reached: _Progress) -> None:
    # The table first: a run that dies between the two writes repeats them both.
    write_atomically(path / folder.METRICS, csv_text(reached.history))
    checkpoint.save(path / folder.CHECKPOINT, reached.state, {"history": reached.history})


def _resume(path: Path, algorithm: Algorithm) -> _Progress | None:
    source = path / folder.CHECKPOINT
    if not source.exists():
        return None
    arrays, header = checkpoint.load(source)
    template = jax.eval_shape(algorithm.init, generation_key(0, 0))
    return _Progress(checkpoint.restore(template, arrays, source), header["history"])


def _write_population(path: Path, setup: Setup, state: State) -> None:
    genomes, objectives, _ = jax.device_get(state.population)
    table = [
        {"fitness": float(objectives[i, 0])}
        | dict(zip(("routing", "sequencing"), setup.language.write(rows(genomes, i)), strict=True))
        for i in objectives[:, 0].argsort(kind="stable")
    ]
    write_atomically(path / folder.POPULATION, csv_text(table))
    params = learned(state.breeder, "encoder")
    if params is not None and setup.config.generations:
        header = {"tokens": setup.space.primitives.names, **setup.config.encoder.to_dict()}
        checkpoint.save(path / folder.ENCODER, params, header)
