"""Runs a shop as it unfolds, with rollouts at every decision, in float64."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bertgp_jax.backend import runtime
from bertgp_jax.backend.batching import capacity, rows
from bertgp_jax.backend.indexing import put, take
from bertgp_jax.backend.programs import Program
from bertgp_jax.domains.jobshop.instance import MAX_CELLS, Instance
from bertgp_jax.domains.jobshop.model import objectives
from bertgp_jax.domains.jobshop.model.floor import Floor
from bertgp_jax.domains.jobshop.model.schedule import RECORD_SCHEDULE, Schedule, together
from bertgp_jax.domains.jobshop.rollouts.checked_threads import CheckedThreads
from bertgp_jax.domains.jobshop.rollouts.futures import Past
from bertgp_jax.domains.jobshop.rollouts.job_table import JobTable, table_of
from bertgp_jax.domains.jobshop.rollouts.trials import Rollouts
from bertgp_jax.domains.jobshop.rollouts.weighing import WATCHED, Weighed
from bertgp_jax.domains.jobshop.simulation import floor_simulator
from bertgp_jax.domains.jobshop.simulation.floor_simulator import State
from bertgp_jax.domains.jobshop.simulation.simulator import Layout
from bertgp_jax.errors import InputError

MAX_ROLLOUTS = 4096
ROOM = 32
"""How many jobs a snapshot holds at first. A fuller shop gets four times the room."""
_EVENTS = 64
"""The events of one call. Ctrl-C is seen between two calls."""


class Progress(NamedTuple):
    """The state of a replay: the simulator's, the finished jobs, and the count of events."""

    state: State
    finished: Array  # [J]
    events: Array
    record: Any  # the schedule, and the tally of the objectives


class Replayed(NamedTuple):
    """The result of a replay. The schedule has a row for each real operation, in the jobs'
    order."""

    schedule: Schedule
    values: np.ndarray
    decisions: Weighed  # [events with a choice, 2], up to `WATCHED` candidates; sequencing is first


def check_futures(count: int) -> None:
    """Raises `InputError` unless the number of futures lies in 1..`MAX_ROLLOUTS`."""
    if type(count) is not int or not 1 <= count <= MAX_ROLLOUTS:
        raise InputError(f"rollouts must lie in 1..{MAX_ROLLOUTS:,}, not {count}")


class Replayer:
    """Simulates shops with rollouts, and keeps the compiled programs from one shop to the next.

    Args:
        rollouts: The dispatcher.
        past: The source of futures, or None if no further jobs arrive.
        machines: The number of machines, which all the shops share.
        measured: The objectives to report. The default is the dispatcher's own.
    """

    def __init__(
        self,
        rollouts: Rollouts,
        past: Past | None,
        machines: int,
        measured: Sequence[objectives.Objective] = (),
    ) -> None:
        check_futures(rollouts.count)
        self._threads = CheckedThreads() if rollouts.in_threads else None
        if self._threads and not self._threads.works:
            self._threads = None
        self._rollouts, self._machines, self._given = rollouts, machines, past
        self._measured = measured or [rollouts.objective]
        self._observer = together(RECORD_SCHEDULE, objectives.tally(self._measured))
        self.begin, self._values = Program(self._begun), Program(self._valued)
        self._programs: dict[tuple[int, int, bool], Program] = {}
        self._past = functools.cache(self._widened)

    def replay(
        self, instance: Instance, seed: int, advance: Callable[[int], None] = lambda jobs: None
    ) -> Replayed:
        """Simulates an instance of NumPy arrays to its end.

        `advance` is called now and then with the number of jobs finished since its last call.
        """
        table, logs, done = self.laid_out(instance), [], 0
        with self.precision():
            jobs, floor = jax.device_put(table)
            for progress, log in self.steps(jobs, floor, self.begin(jobs, floor), seed, _EVENTS):
                logs.append(_first_candidates(rows(log, log.size.max(axis=1) > 1)))
                before, done = done, int(np.asarray(progress.finished).sum())
                advance(done - before)
            plan, values = jax.device_get((progress.record[0], self._values(jobs, floor, progress)))
        is_real = np.arange(jobs.times.shape[1]) <= table[0].operations_after[:, :1]
        log = jax.tree.map(lambda *parts: np.concatenate(parts), *logs)
        return Replayed(rows(plan, np.flatnonzero(is_real)), values, log)

    def precision(self) -> Any:
        """Returns a float64 context, which is on the CPU unless GPU threads are in use."""
        return jax.enable_x64(True) if self._threads else runtime.float64()

    def laid_out(self, instance: Instance, size: int = 0) -> tuple[JobTable, Floor | None]:
        """Returns the instance's table and floor, padded to `size` jobs and the past's rows."""
        jobs, floor = table_of(instance), instance.floor
        if max(size, len(jobs.release)) * self._machines > MAX_CELLS:
            raise InputError(f"for rollouts, jobs × machines may be at most {MAX_CELLS:,}")
        jobs = jobs.padded(size, *(self._given.jobs if self._given else jobs).times.shape[1:])
        if floor:  # an operation that is under way is its job's first
            begun = instance.job[np.maximum(floor.running, 1) - 1] * jobs.times.shape[1] + 1
            running = np.where(floor.running > 0, begun, 0).astype(np.uint32)
            floor = floor._replace(running=running, family=floor.family[:1], move=floor.move[:1])
        return jobs, floor

    def steps(
        self, jobs: JobTable, floor: Floor | None, progress: Progress, seed: int, events: int
    ) -> Iterator[tuple[Progress, Weighed]]:
        """Yields the progress and the decisions of each `events` events, until the jobs finish."""
        past, release = self._past(*jobs.times.shape[1:]), np.asarray(jobs.release)
        room, is_over = capacity(int((release == release[0]).sum()), ROOM), False
        while not is_over:
            arguments = jobs, floor, past, progress, np.uint32(seed % 2**32)
            on_cores = self._program(room, events, in_threads=False)
            if self._threads:
                shapes = [leaf.shape for leaf in jax.tree.leaves((jobs, floor))]
                kernel = repr((self._rollouts.rules, self._rollouts.count, room, events, shapes))
                in_threads = self._program(room, events, in_threads=True)
                after, *facts = self._threads.run(kernel, in_threads, on_cores, *arguments)
            else:
                after, *facts = on_cores(*arguments)
            log, is_full, ends = jax.device_get(facts)
            if is_full:
                room *= 4
            else:
                progress, is_over = after, ends
                yield progress, log

    def _program(self, room: int, events: int, in_threads: bool) -> Program:
        if (key := (room, events, in_threads)) not in self._programs:
            rollouts = dataclasses.replace(self._rollouts, in_threads=in_threads)
            run = functools.partial(self._run, rollouts, room, events)
            self._programs.setdefault(key, Program(run, one_thread=True))
        return self._programs[key]

    def _widened(self, steps: int, width: int) -> Past | None:
        past = self._given
        return past and jax.device_put(past._replace(jobs=past.jobs.padded(0, steps, width)))

    def _begun(self, jobs: JobTable, floor: Floor | None) -> Progress:
        instance = jobs.instance(self._machines, floor)
        state, record = floor_simulator.init(instance, Layout()), self._observer.init(instance)
        return Progress(state, jnp.zeros_like(jobs.counted), jnp.uint32(0), record)

    def _valued(self, jobs: JobTable, floor: Floor | None, progress: Progress) -> Array:
        instance = jobs.instance(self._machines, floor)
        return objectives.values(self._measured, progress.record[1], instance)

    def _run(
        self, rollouts: Rollouts, room: int, events: int, *arguments: Any
    ) -> tuple[Progress, Weighed, Array, Array]:
        jobs, floor, past, progress, seed = arguments
        everyone = jobs._replace(counted=jnp.ones_like(jobs.counted))
        instance = rollouts.prepared(everyone.instance(self._machines, floor))

        @jax.jit
        def advance(progress: Progress) -> tuple[Progress, Weighed, Array, Array]:
            state, finished, number, record = progress
            key = jax.random.wrap_key_data(jnp.stack([seed, number]), impl="threefry2x32")
            state, event, weighed, is_full = rollouts.advance(
                key, (jobs, instance), past, state, finished, room
            )
            finished = put(finished, take(finished, event.job) | event.completed, event.job)
            counts = event._replace(completed=event.completed & take(jobs.counted, event.job))
            record = self._observer.update(record, counts, instance)
            is_over = (finished | ~jobs.counted).all() | ~jnp.isfinite(event.now)
            return Progress(state, finished, number + 1, record), weighed, is_full, is_over

        def add(carry: tuple[Any, ...]) -> tuple[Any, ...]:
            k, progress, log, *_ = carry
            progress, weighed, *flags = advance(progress)
            return k + 1, progress, jax.tree.map(lambda a, b: put(a, b, k), log, weighed), *flags

        shapes = advance.eval_shape(progress)[1]
        log = jax.tree.map(lambda x: jnp.zeros((events, *x.shape), x.dtype), shapes)
        start = jnp.uint32(0), progress, log, jnp.asarray(False), jnp.asarray(False)
        return lax.while_loop(lambda c: (c[0] < events) & ~c[3] & ~c[4], add, start)[1:]


def _first_candidates(log: Weighed) -> Weighed:
    names = "options", "costs", "errors", "halves"
    return log._replace(**{name: getattr(log, name)[..., :WATCHED] for name in names})
