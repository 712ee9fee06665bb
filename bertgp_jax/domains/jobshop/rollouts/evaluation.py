"""Measures rollouts on a task's validation or test set, a shop on each core."""

import functools
import threading
from collections import Counter
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from bertgp_jax.backend import runtime
from bertgp_jax.backend.batching import rows
from bertgp_jax.backend.programs import Program
from bertgp_jax.domains.jobshop.model.objectives import Objective
from bertgp_jax.domains.jobshop.rollouts import mistakes
from bertgp_jax.domains.jobshop.rollouts.futures import scenario_past
from bertgp_jax.domains.jobshop.rollouts.replay import Replayer
from bertgp_jax.domains.jobshop.rollouts.trials import Rollouts
from bertgp_jax.errors import InputError
from bertgp_jax.genomes.expression import Rules
from bertgp_jax.io.progress import progress
from bertgp_jax.tasks.abilities import RolledOut


def rolled_out(
    task: Any, rules: Rules, split: str, count: int, futures: int, objectives: list[Objective]
) -> RolledOut:
    """Simulates a set's shops with rollouts, and returns their objectives and the rules' mistakes.

    Args:
        task: The job-shop task.
        rules: The routing and the sequencing rule.
        split: `validation` or `test`.
        count: How many of the set's shops to simulate.
        futures: How many futures each candidate is tried on.
        objectives: The objectives to measure. The rollouts minimise the first.
    """
    numbered = Program(functools.partial(task.numbered, split))

    def shop(number: int) -> Any:
        with runtime.float64():
            return rows(jax.device_get(numbered(np.array([number]))), 0)

    past, first = scenario_past(task.scenario), shop(0)
    if past and past.jobs.machines.max() >= first.machine_count:
        raise InputError(f"the training shops have more machines than those of the {split} set")
    planned = bool(task.shops)  # a file's closures are its calendar; a generated shop's, breakdowns
    watched = mistakes.watched_terminals(task.scenario.due_dates)
    in_threads = task.config.batching == "threads"
    rollouts = Rollouts(task.language, rules, objectives[0], futures, planned, watched, in_threads)
    replayer = Replayer(rollouts, past, first.machine_count, objectives)
    stopped = threading.Event()

    def unless_stopped(finished: int) -> None:
        if stopped.is_set():
            raise CancelledError

    def replay(number: int) -> tuple[np.ndarray, Counter[Any]]:
        found = replayer.replay(shop(number), number, unless_stopped)
        return found.values, mistakes.mistakes(found.decisions, watched)

    values, sums = [], Counter[Any]()
    with (
        ThreadPoolExecutor(len(runtime.host_devices())) as pool,
        progress("rollouts", 0, count, "shop", show=count > 1) as advance,
    ):
        try:
            for own, more in pool.map(replay, range(count)):
                values.append(own)
                sums.update(more)
                advance(1, "")
        finally:
            stopped.set()
    return RolledOut(np.array(values), mistakes.table(sums))
