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
from bertgp_jax.domains.jobshop.planning import annealing, stability
from bertgp_jax.domains.jobshop.planning.annealing import Chain, Decoded, Plan, Stage
from bertgp_jax.domains.jobshop.planning.stability import Anchor

HOT, COLD = 0.35, 0.01
"""The first and last temperature, relative to the cost of delaying a job by a mean operation."""
STAGES, MEETINGS = 100, (0.5, 0.7, 0.85)
"""The number of temperatures, and the shares of the budget at which all chains take the best
chain's plan."""
PRICED_HEAT = 10
"""Where moves have a price, the temperatures are relative to at most this many prices."""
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


class Measured(NamedTuple):
    """A plan's times, its objectives with the aim last, and the aim's rise if a job is delayed."""

    done: Decoded
    values: Any
    rise: Any
    moves: Any  # with an anchor, see `stability.moves`


class Annealer:
    """The compiled search for better plans of one shop. Use it in float64.

    Args:
        instance: The shop, as NumPy arrays.
        objectives: The objectives to report.
        aim: The objective to minimise.
    """

    def __init__(self, instance: Instance, objectives: Sequence[Objective], aim: Objective) -> None:
        every = (*objectives, aim)
        running = np.zeros(0, int) if instance.floor is None else instance.floor.running
        is_packaged = {*every} <= {*OBJECTIVES.values()}
        identity = f"improve {[each.name for each in every]}" if is_packaged else None

        def run(chains: Chain, stage: Stage) -> Chain:
            return batched(lambda chain: annealing.anneal(aim, chain, stage), False)(chains)

        self.instance, self.under_way = instance, np.isin(range(1, len(instance.job) + 1), running)
        self._measure = Program(functools.partial(_measured, every), identity, one_thread=True)
        self._search = Sharded(run, runtime.host_devices(), identity and f"{identity} chain")
        self._least = 0 if is_packaged else -np.inf

    def choices(self, machines: Any) -> Any:
        """Returns the columns of the operations' machines. With -1, the soonest to end is taken."""
        columns = (self.instance.machines == machines[:, None]).argmax(axis=1)
        return np.where(machines < 0, self.instance.candidates, columns).astype(np.uint32)

    def encode(self, schedule: Schedule) -> Plan:
        """Returns the plan that has a schedule's machines and sequences."""
        order = self.instance.job[np.lexsort((schedule.turn, ~self.under_way))]
        return Plan(order, self.choices(schedule.machine))

    def measure(self, plan: Plan, anchor: Anchor | None = None) -> Measured:
        """Times a plan, and returns its values."""
        return jax.device_get(self._measure(self.instance, plan, anchor))

    def improve(
        self, plan: Plan, budget: Budget, anchor: Anchor | None = None, fixed: int = 0
    ) -> Improved:
        """Searches for a better plan, and returns the best that it met.

        Args:
            plan: The plan to start from.
            budget: The search's limits and seed.
            anchor: The previous plan, if moves from it have a price.
            fixed: How many of the plan's first operations stay. Those under way always do.
        """
        instance, count, chains = self.instance, len(plan.order), len(runtime.host_devices())
        done, values, rise, moves = self.measure(plan, anchor)
        cost = values[-1] + (float(stability.price_of(anchor, moves)) if anchor else 0)
        seeds: Any = np.random.default_rng(budget.seed).integers(2**63, size=chains, dtype="u8")
        plans, costs = jax.tree.map(lambda x: np.stack([x] * chains), (plan, cost))
        slope, stays = np.float64(rise / (done.work / count or 1)), max(self.under_way.sum(), fixed)
        stage = Stage(
            jax.device_put(instance), np.uint32(0), np.float64(0), slope, np.uint32(stays), anchor
        )
        first, heat = Chain(plans, plans, costs, seeds), rise * _stretch(instance)
        if anchor and anchor.price:
            heat = min(heat, PRICED_HEAT * anchor.price)
        last, steps, interrupted = _cooled(self._search, first, stage, heat, budget, self._least)
        done, values, *_ = self.measure(rows(last.best, last.cost.argmin()), anchor)
        schedule = Schedule(done.machine, done.start * ~self.under_way, done.end, done.position)
        return Improved(schedule, values[:-1], steps, interrupted)


def _stretch(instance: Instance) -> float:
    """Returns the mean clock time for a unit of working time, by which a delay costs more."""
    pauses = pauses_of(instance)
    if pauses is None or len(pauses.table) < 3:
        return 1.0
    worked, _, elapsed, _ = pauses.table[-2] - pauses.table[0]
    return elapsed / worked


def _measured(
    objectives: Sequence[Objective], instance: Instance, plan: Plan, anchor: Anchor | None
) -> Measured:
    done, aim = annealing.decode(instance, plan, anchor), objectives[-1]
    jobs = annealing.jobs_on_clock(instance)
    costs = [annealing.job_costs(each, jobs, done.completion) for each in objectives]
    values = jnp.stack(
        [getattr(x, each.reduce)() for x, each in zip(costs, objectives, strict=True)]
    )
    delayed = done.completion + done.work / len(plan.order)
    rises = annealing.job_costs(aim, jobs, delayed) - costs[-1]
    rise = jnp.nan_to_num(rises.mean(where=rises > 0), nan=1)
    moves = None if anchor is None else annealing.moves_of(instance, anchor, done)
    return Measured(done, values, rise / (len(rises) if aim.reduce == "mean" else 1), moves)


def _cooled(
    run: Any, chains: Chain, stage: Stage, rise: float, budget: Budget, least: float
) -> tuple[Chain, int, bool]:
    """Cools the chains until the budget ends, or a plan reaches `least`, the lowest possible
    cost."""
    count, steps, share, interrupted = chains.plan.order.shape[1], 0, 0.0, True
    if not (budget.seconds or budget.steps):
        return chains, 0, False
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
