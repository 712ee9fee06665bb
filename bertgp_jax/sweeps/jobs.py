"""The work that a worker is sent: some seeds of one cell."""

import functools
import traceback
from pathlib import Path
from typing import NamedTuple, Protocol

from ml_collections import ConfigDict

from bertgp_jax.errors import InputError
from bertgp_jax.runs.config.loading import get_config, with_overrides
from bertgp_jax.runs.engine import evaluator_for
from bertgp_jax.runs.runner import run_setups, setups_of
from bertgp_jax.runs.store.resuming import OnChange
from bertgp_jax.sweeps import store
from bertgp_jax.sweeps.plan import Cell


class Job(NamedTuple):
    """A worker's unit of work: the seeds of one cell that run as one program."""

    workdir: Path
    cell: Cell
    seeds: tuple[int, ...]
    curve_every: int
    accept_edits: bool = False


class WorkerDiedError(Exception):
    """A worker's process ended during a job. Its next job starts another."""


class Worker(Protocol):
    """A process that takes one job at a time, and keeps its compiled programs between them."""

    on_cpu: bool

    def perform(self, job: Job) -> str | None:
        """Runs a job in the worker's process. Returns None, or the cause of a failure."""

    def close(self) -> None:
        """Ends the process, even in mid-job."""


@functools.cache
def _loaded(source: str, scenario: str) -> ConfigDict:
    """Loads a config once: loading a file makes new plug-ins, which would be compiled again."""
    return get_config(source, {"scenario": scenario})


def perform(job: Job) -> str | None:
    """Runs or resumes the job. Returns None, or the cause of its failure."""
    try:
        config = job.cell.config(lambda name, x: with_overrides(_loaded(name, x["scenario"]), x))
        paths = [job.workdir / job.cell.path(seed) for seed in job.seeds]
        # A worker has its own copy of the plug-ins, which nobody edits between its jobs.
        setups = setups_of(config, job.seeds, revision="worker")
        on_change = OnChange(accept_edits=job.accept_edits)
        results = run_setups(setups, paths, progress=False, on_change=on_change)
        for path, setup, result in zip(paths, setups, results, strict=True):
            curve = store.read_curve(path)
            wanted = store.curve_generations(result.generations, job.curve_every)
            if missing := [generation for generation in wanted if generation not in curve]:
                texts = ([result.history[g][role] for role in result.rules] for g in missing)
                values = evaluator_for(setup).test([*map(setup.task.read, texts)])
                store.write_curve(path, curve | dict(zip(missing, values, strict=True)))
    except InputError as error:
        return str(error)
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        return f"{type(error).__name__}: {error} ({Path(place.filename).name}, line {place.lineno})"
    return None
