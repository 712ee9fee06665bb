"""Objectives: a cost for each finished job, and a way to combine the costs."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from bertgp_jax.backend.indexing import take
from bertgp_jax.domains.jobshop.instance import Instance
from bertgp_jax.domains.jobshop.model.floor_clock import pauses_of, release_and_due
from bertgp_jax.domains.jobshop.simulation.simulator import Event, Observer

REDUCTIONS = ("sum", "mean", "max")


class FinishedJob(NamedTuple):
    """One job at its completion. Its times are on the clock, so nights and weekends count."""

    completion: Array
    release: Array
    due: Array
    weight: Array

    @property
    def tardiness(self) -> Array:
        """How long after its due date the job finished; 0 if it was on time."""
        return jnp.maximum(self.completion - self.due, 0)

    @property
    def flowtime(self) -> Array:
        """The time from the job's release to its completion."""
        return self.completion - self.release


class Objective(NamedTuple):
    """The sum, mean or maximum of a cost over the counted jobs. Lower is better."""

    name: str
    cost: Callable[[FinishedJob], Array]
    reduce: Literal["sum", "mean", "max"] = "sum"


OBJECTIVES: Mapping[str, Objective] = {
    objective.name: objective
    for objective in (
        Objective("total_tardiness", lambda job: job.tardiness),
        Objective("mean_tardiness", lambda job: job.tardiness, "mean"),
        Objective("max_tardiness", lambda job: job.tardiness, "max"),
        Objective("total_weighted_tardiness", lambda job: job.weight * job.tardiness),
        Objective("mean_weighted_tardiness", lambda job: job.weight * job.tardiness, "mean"),
        Objective("max_weighted_tardiness", lambda job: job.weight * job.tardiness, "max"),
        Objective("mean_flowtime", lambda job: job.flowtime, "mean"),
        Objective("max_flowtime", lambda job: job.flowtime, "max"),
        Objective("mean_weighted_flowtime", lambda job: job.weight * job.flowtime, "mean"),
        Objective("max_weighted_flowtime", lambda job: job.weight * job.flowtime, "max"),
        Objective("share_tardy", lambda job: job.completion > job.due, "mean"),
        Objective("makespan", lambda job: job.completion, "max"),
    )
}
"""The built-in objectives by name."""


def tally(objectives: Sequence[Objective]) -> Observer:
    """Accumulates the costs as jobs finish; `values` turns its record into the objectives."""

    def init(instance: Instance) -> list[Array]:
        return [jnp.full((), -jnp.inf if o.reduce == "max" else 0, float) for o in objectives]

    def update(totals: list[Array], event: Event, instance: Instance) -> list[Array]:
        dates = functools.partial(release_and_due, instance, event.job)
        if pauses_of(instance):  # most events complete no job, and need not search the calendar
            release, due = lax.cond(event.completed, dates, lambda: (event.now, event.now))
        else:
            release, due = dates()
        completion = event.now if event.completion is None else event.completion
        job = FinishedJob(completion, release, due, take(instance.weight, event.job))

        def add(total: Array, objective: Objective) -> Array:
            combine = jnp.maximum if objective.reduce == "max" else jnp.add
            return jnp.where(event.completed, combine(total, objective.cost(job)), total)

        return list(map(add, totals, objectives))

    return Observer(init, update)


def values(objectives: Sequence[Objective], totals: list[Array], instance: Instance) -> Array:
    """[M] The objectives, from the record of `tally`."""
    jobs = instance.counted.sum()
    pairs = zip(objectives, totals, strict=True)
    return jnp.stack([total / jobs if o.reduce == "mean" else total for o, total in pairs])
