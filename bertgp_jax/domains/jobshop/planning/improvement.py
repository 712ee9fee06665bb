"""Searches from a rule's plan for a better one, with a chain of annealing on each core."""

import contextlib
import functools
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from bertgp_jax.backend import runtime
from bertgp_jax.backend.batching import batched, rows
from bertgp_jax.backend.programs import Program
from bertgp_jax.backend.sharding import Sharded
from bertgp_jax.domains.jobshop.instance import Instance
from bertgp_jax.domains.jobshop.model.floor_clock import pauses_of
from bertgp_jax.domains.jobshop.model.objectives import OBJECTIVES, Objective
from bertgp_jax.domains.jobshop.model.schedule import Schedule
from bertgp_jax.domains.jobshop.planning import annealing
from bertgp_jax.domains.jobshop.planning.annealing import Chain, Plan, Stage

HOT, COLD = 0.35, 0.01
"""The first and last temperature, relative to the cost of delaying a job by a mean operation."""
STAGES, MEETINGS = 100, (0.5, 0.7, 0.85)
"""The number of temperatures, and the shares of the budget at which all chains take the best
chain's plan."""
SETTLING = 30
"""The steps, for each squared operation, below which the search starts at a lower temperature."""
_LONGEST_CALL = 5e7
"""How many operations one call may decode. Ctrl-C is seen between calls."""


class Budget(NamedTuple):
    """A search's limits: seconds without compiling, or steps for each chain, whichever is first."""

    seconds: float | None = None
    steps: int | None = None
    seed: int = 0


class Improved(NamedTuple):
    """The best schedule of a search, its objectives' values, and the steps of all its chains."""

    schedule: Schedule
    values: np.ndarray
    steps: int
    interrupted: bool


def improved(
    instance: Instance,
    start: Schedule,
    objectives: Sequence[Objective],
    aim: Objective,
    budget: Budget,
) -> Improved:
    """Searches for a better plan, and returns the best that it met. Call it in float64.

    Args:
        instance: The shop, as NumPy arrays.
        start: The schedule to start from.
        objectives: The objectives to report.
        aim: The objective to minimise.
        budget: The search's limits and seed.
    """
    count, devices, every = len(instance.job), runtime.host_devices(), (*objectives, aim)
    running = np.zeros(0, int) if instance.floor is None else instance.floor.running
    under_way = np.isin(range(1, count + 1), running)
    choice: Any = (instance.machines == start.machine[:, None]).argmax(axis=1).astype(np.uint32)
    plan = Plan(instance.job[np.lexsort((start.turn, ~under_way))], choice)
    is_packaged = {*every} <= {*OBJECTIVES.values()}
    identity = f"improve {[each.name for each in every]}" if is_packaged else None

    def run(chains: Chain, stage: Stage) -> Chain:
        return batched(lambda chain: annealing.anneal(aim, chain, stage), False)(chains)

    measure = Program(functools.partial(_measured, every), identity, one_thread=True)
    done, values, rise = jax.device_get(measure(instance, plan))
    seeds: Any = np.random.default_rng(budget.seed).integers(2**63, size=len(devices), dtype="u8")
    plans, costs = jax.tree.map(lambda x: np.stack([x] * len(devices)), (plan, values[-1]))
    slope, fixed = np.float64(rise / (done.work / count or 1)), np.uint32(under_way.sum())
    stage = Stage(jax.device_put(instance), np.uint32(0), np.float64(0), slope, fixed)
    search, least = (
        Sharded(run, devices, identity and f"{identity} chain"),
        0 if is_packaged else -np.inf,
    )
    first = Chain(plans, plans, costs, seeds)
    chains, *facts = _cooled(search, first, stage, rise * _stretch(instance), budget, least)
    done, values, _ = jax.device_get(measure(instance, rows(chains.best, chains.cost.argmin())))
    schedule = Schedule(done.machine, done.start * ~under_way, done.end, done.position)
    return Improved(schedule, values[:-1], facts[0], bool(facts[1]))


def _stretch(instance: Instance) -> float:
    """Returns the mean clock time for a unit of working time, by which a delay costs more."""
    pauses = pauses_of(instance)
    if pauses is None or len(pauses.table) < 3:
        return 1.0
    worked, _, elapsed, _ = pauses.table[-2] - pauses.table[0]
    return elapsed / worked


def _measured(objectives: Sequence[Objective], instance: Instance, plan: Plan) -> Any:
    """Returns the decoded plan, its objectives, and the last one's rise if a job is delayed."""
    done, aim = annealing.decode(instance, plan), objectives[-1]
    jobs = annealing.jobs_on_clock(instance)
    costs = [annealing.job_costs(each, jobs, done.completion) for each in objectives]
    values = jnp.stack(
        [getattr(x, each.reduce)() for x, each in zip(costs, objectives, strict=True)]
    )
    delayed = done.completion + done.work / len(plan.order)
    rises = annealing.job_costs(aim, jobs, delayed) - costs[-1]
    rise = jnp.nan_to_num(rises.mean(where=rises > 0), nan=1)
    return done, values, rise / (len(rises) if aim.reduce == "mean" else 1)


def _cooled(
    run: Any, chains: Chain, stage: Stage, rise: float, budget: Budget, least: float
) -> tuple[Chain, int, bool]:
    """Cools the chains until the budget ends, or a plan reaches `least`, the lowest possible
    cost."""
    count, steps, share, interrupted = chains.plan.order.shape[1], 0, 0.0, True
    with contextlib.suppress(KeyboardInterrupt):
        run(chains, stage)  # it compiles
        began, expected = time.perf_counter(), budget.steps or 0.0
        while share < 1 and chains.cost.min() > least:
            size = int(np.clip(expected / STAGES, 20, max(_LONGEST_CALL / count, 20)))
            size = min(size, budget.steps - steps) if budget.steps else size
            hot = max(HOT * min(expected / (SETTLING * count**2), 1) ** 0.5, COLD)
            heat = np.float64(rise * hot * (COLD / hot) ** share)
            chains = jax.device_get(
                run(chains, stage._replace(steps=np.uint32(size), temperature=heat))
            )
            steps, before = steps + size, share
            spent = (time.perf_counter() - began) / budget.seconds if budget.seconds else 0
            share = max(steps / (budget.steps or np.inf), spent)
            expected = steps / share if budget.seconds else expected
            if any(before < meeting <= share for meeting in MEETINGS):
                leaders = np.full(len(chains.cost), chains.cost.argmin())
                chains = chains._replace(plan=rows(chains.plan, leaders))
        interrupted = False
    return chains, steps * len(chains.cost), interrupted
