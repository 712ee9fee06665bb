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
"""The first and last temperature, in what it costs to delay a job by one mean operation."""
STAGES, MEETINGS = 100, (0.5, 0.7, 0.85)
"""The temperature falls so many times. At these shares of the way, all take the best's plan."""
SETTLING = 30
"""With fewer steps than this × the operations², it starts cooler, for it could not cool in time."""
_LONGEST_CALL = 5e7
"""Operations that one call may decode. Ctrl-C is seen between calls."""


class Budget(NamedTuple):
    """Seconds without compiling, or steps for each chain, whichever ends first."""

    seconds: float | None = None
    steps: int | None = None
    seed: int = 0


class Improved(NamedTuple):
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
    """The best plan that was met, with its `objectives`. Call it in float64, on NumPy arrays."""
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
    """The mean time on the clock for a unit of working time, by which a delay costs more."""
    pauses = pauses_of(instance)
    if pauses is None or len(pauses.table) < 3:
        return 1.0
    worked, _, elapsed, _ = pauses.table[-2] - pauses.table[0]
    return elapsed / worked


def _measured(objectives: Sequence[Objective], instance: Instance, plan: Plan) -> Any:
    """The decoded plan, its objectives, and how the last rises if one job is an operation later."""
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
    """No cost is below the `least`, so a plan that reaches it ends the search."""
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
