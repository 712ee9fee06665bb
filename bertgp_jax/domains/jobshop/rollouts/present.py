"""Cuts the present out of a running shop: the jobs that are in it, and where each one is.

Rollouts are given only this, so they cannot see a job before its release.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from bertgp_jax.backend.batching import rows
from bertgp_jax.backend.indexing import index, put, take
from bertgp_jax.domains.jobshop.instance import Instance
from bertgp_jax.domains.jobshop.model.floor import Floor
from bertgp_jax.domains.jobshop.rollouts.futures import HORIZON
from bertgp_jax.domains.jobshop.rollouts.job_table import JobTable
from bertgp_jax.domains.jobshop.simulation.floor_simulator import State


class Present(NamedTuple):
    """A snapshot of a shop: its first `real` jobs are present, and the rest is room for a
    future."""

    now: Array
    jobs: JobTable
    real: Array
    floor: Floor | None
    state: State

    def followed_by(self, future: JobTable | None) -> tuple[Instance, State]:
        """Appends a future's jobs, and returns the instance and the state to simulate on from."""
        jobs, shop = self.jobs, self.state.shop
        if future is not None:
            jobs = jax.tree.map(lambda own, more: put(own, more, self.real), jobs, future)
        machines = len(shop.length) - 1
        release = jnp.maximum(take(jobs.release, shop.released), self.now)
        shop = shop._replace(agenda=put(shop.agenda, release, machines))
        return jobs.instance(machines, self.floor), self.state._replace(shop=shop)


def cut_out(
    jobs: JobTable, floor: Floor | None, state: State, now: Array, is_here: Array, room: int
) -> tuple[Present, Any]:
    """Returns the present, and a function that maps an operation's number to its number there.

    Args:
        jobs: All the shop's jobs.
        floor: The shop's floor, if it has one.
        state: The simulator's state before the event at `now`.
        now: The time.
        is_here: `[J]` Whether each job has been released, and has not finished.
        room: How many present jobs the snapshot can hold.
    """
    size, steps, (shop, machines, away) = room + HORIZON, jobs.times.shape[1], state
    ranks, count = index(is_here.cumsum()), index(is_here.sum())
    kept = jnp.minimum(jnp.searchsorted(ranks, index(1 + jnp.arange(size))), len(ranks) - 1)
    is_real = jnp.arange(size) < count

    def renumbered(operation: Array) -> Array:
        return (take(ranks, operation // steps) - 1) * steps + operation % steps

    def queues(field: Array) -> Array:
        return jnp.pad(field[:, :size], ((0, 0), (0, max(size - field.shape[1], 0))))

    own = rows(jobs, kept)
    own = own._replace(release=jnp.where(is_real, own.release, jnp.inf), counted=is_real)
    shop = shop._replace(
        released=index((is_here & (jnp.arange(len(ranks)) < shop.released)).sum()),
        running=renumbered(shop.running),
        operation=renumbered(queues(shop.operation)),
        time=queues(shop.time),
        ready=queues(shop.ready),
    )
    if floor:
        begun = jnp.maximum(floor.running, 1) - 1
        goes_on = (floor.running > 0) & take(is_here, begun // steps)
        floor = floor._replace(running=jnp.where(goes_on, renumbered(begun) + 1, 0))
        if floor.move.size:
            away = rows(away, jnp.append(jnp.where(is_real, kept, -1), -1))  # the last is spare
            away = away._replace(operation=renumbered(away.operation))
    return Present(now, own, count, floor, State(shop, machines, away)), renumbered
