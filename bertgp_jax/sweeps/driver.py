"""Finds the runs of a sweep that are left to do, and deals them out to workers."""

import contextlib
import dataclasses
import queue
import threading
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from bertgp_jax.backend import runtime
from bertgp_jax.errors import InputError, warn
from bertgp_jax.io import progress as shown
from bertgp_jax.io.locks import locked
from bertgp_jax.runs.config.loading import PRESETS, split_name
from bertgp_jax.runs.store import folder
from bertgp_jax.runs.store.resuming import OnChange
from bertgp_jax.sweeps import store
from bertgp_jax.sweeps.config import get_sweep
from bertgp_jax.sweeps.jobs import Job, Worker, WorkerDiedError
from bertgp_jax.sweeps.local import local_workers
from bertgp_jax.sweeps.plan import Cell, Sweep, cells_of, seeds_of
from bertgp_jax.sweeps.recorded import is_recorded
from bertgp_jax.sweeps.resuming import as_begun, finished_seeds
from bertgp_jax.sweeps.store import Entry

ATTEMPTS = 3
"""How often a run is started when its worker dies. Each attempt resumes from the checkpoint."""
ACCELERATOR_BATCH = 32
"""The default number of seeds that run as one program on an accelerator."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class SweepOutcome:
    """The runs of the sweep, or of its shard, by their state; `failed` gives each one's cause."""

    finished: list[Entry]
    pending: list[Entry]
    failed: dict[Entry, str]


def sweep(
    definition: Sweep | str,
    workdir: str | Path,
    *,
    workers: int | None = None,
    shard: tuple[int, int] = (0, 1),
    ray_address: str | None = None,
    dry_run: bool = False,
    progress: bool = True,
    redo: bool = False,
    accept_edits: bool = False,
) -> SweepOutcome:
    """Runs a sweep's unfinished runs. In a script, call it under `if __name__ == "__main__":`.

    Args:
        definition: A `Sweep`, or the name of one or of its file.
        workdir: The sweep's folder. Running again resumes; more seeds or methods are added.
        workers: How many processes; by default one for each accelerator, or for each core that
            the job may use and has the memory for.
        shard: `(i, n)` takes the i-th of n equal parts, counting from 0.
        ray_address: The Ray cluster to run on, instead of this machine.
        dry_run: Whether to list the work only, and write nothing.
        progress: Whether to show a progress bar on standard error.
        redo: Run again each method whose config or code differs from its stored runs'. Those
            move to a subfolder `replaced-1` of their own folders. The other methods stay.
        accept_edits: Keep the stored runs although their plug-ins' code has changed.

    Raises:
        InputError: Before any run starts, if a config is bad, or if it or its code differs from
            what its folder records.
    """
    path, (part, parts) = Path(workdir).resolve(), shard
    if not 0 <= part < parts:
        raise InputError(f"a shard i/n needs 0 <= i < n, not {part}/{parts}")
    if workers is not None and not 1 <= workers <= 10_000:
        raise InputError(f"workers must lie in 1..10,000, not {workers}")
    with runtime.accelerators_left_alone():  # they are the workers'
        plan = get_sweep(definition) if isinstance(definition, str) else definition
        cells, done = _stored_state(plan, path, OnChange(redo, accept_edits), dry_run)

    finished, pending, to_do, seeds = [], [], [], seeds_of(plan)
    for number, cell in enumerate(cells):
        # Dealt out in turn, so that every shard gets its share of the slow methods.
        mine = seeds[(part - number * len(seeds)) % parts :: parts]
        left = [seed for seed in mine if seed not in done[number]]
        finished += [_entry(cell, seed) for seed in sorted({*mine} - {*left})]
        pending += [_entry(cell, seed) for seed in left]
        to_do.append((cell, left))
    if dry_run:
        return SweepOutcome(finished=finished, pending=pending, failed={})

    failed: dict[Entry, str] = {}
    with contextlib.ExitStack() as stack:
        stack.enter_context(locked(path, f".lock-{part}-of-{parts}"))
        team: Sequence[Worker] = []
        if pending and ray_address:
            from bertgp_jax.sweeps.cluster import ray_workers  # Ray is optional

            files = sorted({split_name(cell.source)[0] for cell in cells} - set(PRESETS))
            team = stack.enter_context(ray_workers(plan, workers, ray_address, path, files))
        elif pending:
            team = local_workers(plan, workers)
        extras = store.Extras({k: [*x] for k, x in plan.rules.items()}, {**plan.names})
        store.add_to_manifest(path, (_entry(x, seed) for x in cells for seed in seeds), extras)
        counts = len(finished), len(finished) + len(pending)
        advance = stack.enter_context(shown.progress("sweep", *counts, "run", progress))

        def record(job: Job, cause: str | None) -> None:
            entries = [_entry(job.cell, seed) for seed in job.seeds]
            if cause is None:
                finished.extend(entries)
            else:
                failed.update(dict.fromkeys(entries, cause))
            advance(len(entries), f"{len(failed)} failed" if failed else "")

        size = plan.seeds_per_batch or (1 if all(x.on_cpu for x in team) else ACCELERATOR_BATCH)
        batches = [
            deque(Job(path, cell, x, plan.curve_every, accept_edits) for x in _groups(left, size))
            for cell, left in to_do
        ]
        dispatch(batches, team, record)
    return SweepOutcome(finished=finished, pending=[], failed=failed)


def _stored_state(
    plan: Sweep, path: Path, on_change: OnChange, dry_run: bool
) -> tuple[list[Cell], list[set[int]]]:
    """Returns the sweep's cells, and the seeds of each that are finished."""
    cells, seeds = cells_of(plan, store.begun_runs(path)), seeds_of(plan)
    if (path / folder.CONFIG).exists():
        raise InputError(f"{path} is the folder of a single run; choose a new folder")
    with contextlib.ExitStack() as stack:
        if (path / store.MANIFEST).exists():  # cells keep the folders that they were given then
            entries = store.read_manifest(path)
            taken = {each[:2] for each in entries if is_recorded(each)}
            if both := taken & {cell[:2] for cell in cells}:
                raise InputError(
                    f"{path} has recorded runs of {min(both)[0]}; choose another label"
                )
            known = {each[:2]: each.path.rpartition("/")[0] for each in entries}
            cells = [cell._replace(folder=known.get(cell[:2], cell.folder)) for cell in cells]
            cells = [as_begun(path, cell) for cell in cells]
            if any(on_change) and not dry_run:  # or one shard might set another's new run aside
                stack.enter_context(locked(path, ".redo.lock", wait=True))
        how = plan.curve_every, on_change, dry_run
        return cells, [finished_seeds(path, cell, seeds, *how) for cell in cells]


def dispatch(
    batches: list[deque[Job]], team: Sequence[Worker], record: Callable[[Job, str | None], None]
) -> None:
    """Runs the jobs on the workers, and keeps every worker busy.

    A worker stays with its cell, whose programs it has compiled. Then it takes a cell that nobody
    has begun, and at last it helps with the one that has most jobs left.

    Args:
        batches: The jobs of each cell.
        team: The workers.
        record: Called in this thread when a job ends, with the cause of its failure or None.
    """
    fresh, lock = deque(jobs for jobs in batches if jobs), threading.Lock()
    ended: queue.SimpleQueue[Any] = queue.SimpleQueue()
    stopped = threading.Event()

    def work(worker: Worker) -> None:
        jobs: deque[Job] = deque()
        try:
            while not stopped.is_set():
                with lock:
                    jobs = jobs or (fresh.popleft() if fresh else max(batches, key=len))
                    if not jobs:
                        break
                    job = jobs.popleft()
                cause = _attempt(worker, job, stopped)
                # One seed's failure must not take the rest of its batch with it.
                if cause is not None and len(job.seeds) > 1:
                    ended.put(
                        f"{len(job.seeds)} seeds failed as one program, so they run one by one, "
                        f"which is slower: {cause}"
                    )
                    with lock:
                        jobs.extend(job._replace(seeds=(seed,)) for seed in job.seeds)
                else:
                    ended.put((job, cause))
            worker.close()
            ended.put(None)
        except BaseException as error:
            ended.put(error)

    for worker in team:
        threading.Thread(target=work, args=(worker,), daemon=True).start()
    try:
        for _ in team:
            while (news := ended.get()) is not None:
                if isinstance(news, BaseException):
                    raise news
                if isinstance(news, str):
                    warn(news)
                else:
                    record(*news)
    finally:
        stopped.set()
        for worker in team:
            worker.close()


def _attempt(worker: Worker, job: Job, stopped: threading.Event) -> str | None:
    for _ in range(ATTEMPTS):
        try:
            return worker.perform(job)
        except WorkerDiedError as error:
            cause = f"{error}, in each of {ATTEMPTS} attempts"
        if stopped.is_set():
            break
    return cause


def _groups(seeds: list[int], size: int) -> list[tuple[int, ...]]:
    return [tuple(seeds[i : i + size]) for i in range(0, len(seeds), size)]


def _entry(cell: Cell, seed: int) -> Entry:
    return Entry(cell.method, cell.problem, seed, cell.path(seed))
