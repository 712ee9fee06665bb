"""Runs a config to its end: the generations, the checkpoints, the test and the files."""

import contextlib
import dataclasses
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict
from tqdm.auto import tqdm

from bertgp_jax.backend import runtime
from bertgp_jax.backend.batching import rows
from bertgp_jax.errors import InputError
from bertgp_jax.evolution.algorithm import generation_key
from bertgp_jax.evolution.breeding import learned
from bertgp_jax.evolution.types import Algorithm, Info, State
from bertgp_jax.formats.files import csv_text, write_atomically
from bertgp_jax.problems.scheduling import ROLES
from bertgp_jax.reports import plots
from bertgp_jax.runs import checkpoint, folder
from bertgp_jax.runs.config import with_overrides
from bertgp_jax.runs.engine import Engine, engine_for
from bertgp_jax.runs.result import Result
from bertgp_jax.runs.setup import Setup, resolve


@dataclasses.dataclass
class _Run:
    """One seed on its way. A checkpoint holds its state and history."""

    setup: Setup
    path: Path | None
    began: float
    state: Any = None
    history: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    result: Result | None = None

    @property
    def seconds(self) -> float:
        return round(time.perf_counter() - self.began, 4)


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
    return _run_all([config], [workdir], progress, algorithm)[0]


def run_seeds(
    config: ConfigDict,
    seeds: Sequence[int],
    workdirs: Sequence[str | Path] | None = None,
    *,
    progress: bool = True,
) -> list[Result]:
    """`run` for several seeds whose simulations share one batch, which fills an accelerator.

    Each result is that of the seed alone, but for its seconds, which are the batch's.
    """
    if not seeds or (workdirs is not None and len(workdirs) != len(seeds)):
        raise InputError("give at least one seed, and a folder for each or none at all")
    configs = [with_overrides(config, {"seed": seed}) for seed in seeds]
    return _run_all(configs, workdirs or [None] * len(seeds), progress, None)


def _run_all(
    configs: Sequence[ConfigDict],
    workdirs: Sequence[str | Path | None],
    progress: bool,
    algorithm: Algorithm | None,
) -> list[Result]:
    began = time.perf_counter()
    runs = [
        _Run(resolve(config), None if workdir is None else Path(workdir), began)
        for config, workdir in zip(configs, workdirs, strict=True)
    ]
    if runs[0].setup.shops and not runs[0].setup.shops["train"]:
        raise InputError("there is nothing to train on: give --train too")
    runtime.enable_cache()
    runtime.warn_if_late()
    engine = engine_for(runs[0].setup) if algorithm is None else Engine(runs[0].setup, algorithm)
    with contextlib.ExitStack() as locks:
        groups: dict[int, list[_Run]] = {}
        for each in runs:
            if each.path:
                locks.enter_context(folder.locked(each.path))
                _open(each, each.path, engine.algorithm)
                if not each.history and not each.result:
                    locks.callback(_release_if_empty, each.path)
            if each.result is None:
                groups.setdefault(len(each.history), []).append(each)
        for group in groups.values():
            _evolve(group, engine, progress)
        return [each.result or _conclude(each, engine) for each in runs]


def _open(run: _Run, path: Path, algorithm: Algorithm) -> None:
    """Claims the folder, and takes up its result or its checkpoint."""
    record = folder.check(path, run.setup.config)
    if (path / folder.RESULT).exists():
        result = Result.load(path)
        if result.generations == run.setup.config.generations:
            run.result = result
            return
    source = path / folder.CHECKPOINT
    if source.exists():
        arrays, header = checkpoint.load(source)
        template = jax.eval_shape(algorithm.init, generation_key(0, 0))
        run.state, run.history = checkpoint.restore(template, arrays, source), header["history"]
        run.began -= run.history[-1]["seconds"]
    folder.write_json(path / folder.CONFIG, record)


def _release_if_empty(path: Path) -> None:
    """A run that failed before its first generation must not hold the folder against its mend."""
    if not (path / folder.METRICS).exists():
        (path / folder.CONFIG).unlink()


def _evolve(runs: list[_Run], engine: Engine, show: bool) -> None:
    """Takes runs that have reached the same generation to the last."""
    config, start, saved = runs[0].setup.config, len(runs[0].history), -np.inf
    engine.named_rules()
    with tqdm(
        range(start, config.generations + 1),
        desc="resuming" if start else "evolving",
        initial=start,
        total=config.generations + 1,
        unit="gen",
        disable=not show,
    ) as bar:
        for generation in bar:
            keys = [generation_key(run.setup.config.seed, generation) for run in runs]
            if generation:
                steps = engine.step(keys, [run.state for run in runs])
            else:
                steps = [(engine.init(key), {}) for key in keys]
            for run, (state, info) in zip(runs, steps, strict=True):
                run.state = state
                run.history.append(_metrics(run, info))
            bar.set_postfix(best=f"{min(r.history[-1]['best'] for r in runs):.1f}", refresh=False)
            due = time.perf_counter() - saved >= config.checkpoint_seconds
            if due or generation == config.generations:
                for run in runs:
                    _save(run)
                saved = time.perf_counter()


def _metrics(run: _Run, info: Info) -> dict[str, Any]:
    """The next row of metrics.csv."""
    genomes, objectives, _ = jax.device_get(run.state.population)
    fitness, nodes = objectives[:, 0], np.count_nonzero(genomes.tokens, axis=(1, 2))
    generation, champion = len(run.history), int(fitness.argmin())
    return {
        "generation": generation,
        "seconds": run.seconds,
        "simulations": (generation + 1) * len(fitness) * run.setup.config.instances,
        "best": float(fitness[champion]),
        "median": float(np.median(fitness)),
        "mean_nodes": float(nodes.mean()),
        "champion_nodes": int(nodes[champion]),
        **dict(zip(ROLES, run.setup.language.write(rows(genomes, champion)), strict=True)),
        **{name: value.item() for name, value in jax.device_get(info).items()},
    }


def _save(run: _Run) -> None:
    if run.path:
        # The table first: a run that dies between the two writes repeats them both.
        write_atomically(run.path / folder.METRICS, csv_text(run.history))
        checkpoint.save(run.path / folder.CHECKPOINT, run.state, {"history": run.history})


def _conclude(run: _Run, engine: Engine) -> Result:
    config = run.setup.config
    named_rules = engine.named_rules().result()
    population = _ranked(run.setup, run.state)
    champion, choosing = _champion(run, engine, population)
    result = Result(
        routing=champion[0],
        sequencing=champion[1],
        scenario=config.scenario,
        objective=config.objective,
        test_objective=engine.test([champion])[0],
        test_instances=config.test_instances,
        named_rules=dict(named_rules),
        seed=config.seed,
        generations=config.generations,
        simulations=run.history[-1]["simulations"] + choosing,
        seconds=run.seconds,
        history=run.history,
    )
    if run.path:
        write_atomically(run.path / folder.POPULATION, csv_text(population))
        _write_encoder(run.path, run.setup, run.state)
        plot = plots.convergence(
            run.history, config.objective, f"{config.scenario}, seed {config.seed}"
        )
        write_atomically(run.path / folder.PLOT, plot)
        result.save(run.path)  # last, so that its presence means that the folder is complete
    return result


def _champion(
    run: _Run, engine: Engine, population: list[dict[str, Any]]
) -> tuple[tuple[str, str], int]:
    """The result, and the simulations that choosing it took.

    It is the last generation's best; or, given a validation set, the best on that among the last
    generation and all earlier champions, and of equals the shortest.
    """
    rivals = [(row["routing"], row["sequencing"]) for row in (*population, *run.history[::-1])]
    count = run.setup.config.validation_instances
    if not count:
        return rivals[0], 0
    rivals = sorted(dict.fromkeys(rivals), key=lambda pair: len(" ".join(pair).split()))
    return rivals[np.nanargmin([*engine.test(rivals, "validation"), np.inf])], count * len(rivals)


def _ranked(setup: Setup, state: State) -> list[dict[str, Any]]:
    """The rows of population.csv."""
    genomes, objectives, _ = jax.device_get(state.population)
    return [
        {"fitness": float(objectives[i, 0])}
        | dict(zip(ROLES, setup.language.write(rows(genomes, i)), strict=True))
        for i in objectives[:, 0].argsort(kind="stable")
    ]


def _write_encoder(path: Path, setup: Setup, state: State) -> None:
    params = learned(state.breeder, "encoder")
    if params is not None and setup.config.generations:
        header = {"tokens": setup.space.primitives.names, **setup.config.encoder.to_dict()}
        checkpoint.save(path / folder.ENCODER, params, header)
