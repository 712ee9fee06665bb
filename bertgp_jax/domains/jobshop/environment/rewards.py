"""The cost of an episode so far. Its rise from one decision to the next is minus the reward.

It is the objective that would result if every job in the shop finished now, and no other came. So
for the tardiness a late job costs as time passes, and at the end the cost is the objective.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from bertgp_jax.backend.indexing import index, put, take
from bertgp_jax.domains.jobshop.instance import Instance
from bertgp_jax.domains.jobshop.model.floor_clock import on_clock, pauses_of, release_and_due
from bertgp_jax.domains.jobshop.model.objectives import FinishedJob, Objective
from bertgp_jax.domains.jobshop.simulation.simulator import Event, Observer

_BLOCK = 16
"""How many jobs are costed at once."""


class Unfinished(NamedTuple):
    """The counted jobs that are still to finish."""

    jobs: Array  # [J + 1] which they are; the last entry is a spare one
    number: Array
    oldest: Array  # no earlier job is among them


def _start(instance: Instance) -> Unfinished:
    return Unfinished(jnp.append(instance.counted, False), instance.counted.sum(), index(0))


def _update(left: Unfinished, event: Event, instance: Instance) -> Unfinished:
    jobs = put(left.jobs, False, jnp.where(event.completed, event.job, len(instance.counted)))
    # Events are many more than jobs, so one step for each keeps up well enough.
    oldest = jnp.minimum(left.oldest + ~take(jobs, left.oldest), len(instance.counted))
    return Unfinished(jobs, left.number - event.completed, oldest)


TRACK_UNFINISHED = Observer(_start, _update)
"""The observer whose record is an `Unfinished`."""


def cost_so_far(
    objective: Objective,
    of_finished: Array,
    left: Unfinished,
    instance: Instance,
    released: Array,
    now: Array,
) -> Array:
    """The sum or the maximum of the released jobs' costs, with the unfinished ones ending `now`.

    Args:
        objective: Gives a job's cost. For a mean, the caller divides the sum.
        of_finished: The sum or the maximum over the finished jobs, as `tally` records it.
        left: The other jobs.
        instance: The shop.
        released: How many jobs have been released.
        now: The working time.
    """
    combine, neutral = (jnp.maximum, -jnp.inf) if objective.reduce == "max" else (jnp.add, 0.0)
    if pauses := pauses_of(instance):
        now = on_clock(pauses, now, True)

    def add(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        jobs = carry[0] + lax.iota(jnp.uint32, _BLOCK)
        dates, weight = release_and_due(instance, jobs), take(instance.weight, jobs)
        costs = jnp.vectorize(lambda *facts: objective.cost(FinishedJob(now, *facts)))(
            *dates, weight
        )
        in_shop = take(left.jobs, jobs) & (jobs < released)
        return carry[0] + _BLOCK, combine(carry[1], jnp.where(in_shop, costs, neutral))

    first = left.oldest, jnp.full(_BLOCK, neutral, float)
    _, lanes = lax.while_loop(lambda carry: carry[0] < released, add, first)
    total = combine(of_finished, lanes.max() if objective.reduce == "max" else lanes.sum())
    return jnp.where(total == -jnp.inf, 0, total)
