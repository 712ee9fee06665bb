"""What a policy sees of a decision. Nothing here tells of a job before its release.

Axes: `C` rows for candidates, `F` terminals, `M` machines, `J` jobs.
"""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from bertgp_jax.backend.indexing import index, put, take
from bertgp_jax.backend.lanes import LAST
from bertgp_jax.domains.jobshop.candidates import Candidates, Queues
from bertgp_jax.domains.jobshop.instance import Instance
from bertgp_jax.domains.jobshop.simulation.simulator import Event
from bertgp_jax.domains.jobshop.terminals.language import Language

_BY_JOB = ("release", "due", "weight", "counted", "first_operation")


class ShopView(NamedTuple):
    """The state of the shop at a decision, from which a policy can build features of its own.

    An operation's number is its row in the instance, and -1 stands for none.

    Attributes:
        now: The time.
        operation: `[C]` Each candidate's operation.
        machine: `[C]` Each candidate's machine.
        queue_length: `[M]` Without the running operation.
        queue_work: `[M]` The summed time of each queue.
        busy_until: `[M]` When each machine's latest operation ends.
        running: `[M]` The operation that each machine is running.
        queues: With `whole_shop`, the `[M, J]` `operation`, `time` and `ready` of each queue's
            entries, in no order.
        jobs: With `whole_shop`, the `Instance` without its floor. It has zeros in place of all
            that belongs to a job which is not yet released.
    """

    now: Array
    operation: Array
    machine: Array
    queue_length: Array
    queue_work: Array
    busy_until: Array
    running: Array
    queues: Queues | None = None
    jobs: Instance | None = None


class Observation(NamedTuple):
    """A decision. Its candidates stand in the order that breaks ties, and an action is a position.

    Attributes:
        features: `[C, F]` Each candidate's terminals; zeros in the rows that are padding.
        mask: `[C]` Which rows are candidates. After the episode's end only the first is true, so
            that a masked softmax stays finite.
        is_routing: Whether the candidates are an operation's machines, or else a machine's queue.
        unseen: How many of the queue's operations have not been shown yet, for lack of rows. If
            any, the chosen one does not start, but stands first in the next observation with them.
        shop: The state of the shop.
    """

    features: Array
    mask: Array
    is_routing: Array
    unseen: Array
    shop: ShopView


class Page(NamedTuple):
    """How far the choice from a queue has come. A long queue is shown a page at a time."""

    leader: Array  # the operation that was chosen from those shown; 0 before the first page
    shown: Array  # how many have been shown
    bound: Array  # no operation from this number on has been shown


def observe(
    language: Language, event: Event, picks: Array, routes: Array, page: Page, rows: int
) -> tuple[Observation, Array]:
    """Describes an event's sequencing if it `picks`, or its routing if it `routes`.

    It loops over the real candidates, so that the padding of the `rows` costs little. It also
    returns their number.
    """
    routed, picked = event.routing.candidates, event.sequencing.candidates
    assert picked.queues is not None
    shop, queues, length = routed.instance, picked.queues, event.sequencing.size

    def with_row(table: tuple, row: Array, one: Candidates) -> tuple:
        values = jnp.stack(language.features(one)), one.operation, one.machine
        return tuple(put(column, x, row) for column, x in zip(table, values, strict=True))

    def add_machine(row: Array, table: tuple) -> tuple:
        machine, time = (take(x, routed.operation, row) for x in (shop.machines, shop.times))
        return with_row(table, row, routed._replace(machine=machine, time=time))

    def add_queued(row: Array, carry: tuple[tuple, Array]) -> tuple[tuple, Array]:
        """Adds the first operation from number `least` on. The numbers are in the jobs' order."""
        table, least = carry

        def nearer(slot: Array, best: tuple[Array, Array]) -> tuple[Array, Array]:
            gap = take(queues.operation, picked.machine, slot) - least  # a lower one wraps around
            return jnp.minimum(gap, best[0]), jnp.where(gap < best[0], slot, best[1])

        _, slot = lax.fori_loop(index(0), length, nearer, (index(LAST), index(0)))
        operation, time, ready = (take(field, picked.machine, slot) for field in queues)
        one = picked._replace(operation=operation, time=time, ready=ready)
        return with_row(table, row, one), jnp.maximum(operation + 1, page.bound)

    machines = index(jnp.where(routes, event.routing.size, 0))
    left = index(jnp.where(picks, length - page.shown + (page.shown > 0), 0))
    queued = jnp.minimum(left, rows)
    # These zeros depend on the event, so XLA writes them after the policy has read the last ones.
    zeros = jnp.full((rows, len(language.terminals)), 0 * event.now)
    table = zeros, *[jnp.full(rows, -1, jnp.int32)] * 2
    table = lax.fori_loop(index(0), machines, add_machine, table)
    (features, *pairs), _ = lax.fori_loop(index(0), queued, add_queued, (table, page.leader))
    loads = _of_decision(routes, _machines(routed), _machines(picked))
    mask = lax.iota(jnp.uint32, rows) < jnp.maximum(machines + queued, 1)
    seen = Observation(features, mask, routes, left - queued, ShopView(event.now, *pairs, *loads))
    return seen, machines + queued


def with_whole_shop(seen: Observation, event: Event, released: Array) -> Observation:
    """Adds the queues, and the first `released` jobs, to an observation of this event."""
    routed, picked = event.routing.candidates, event.sequencing.candidates
    operation, time, ready = (
        field[:-1] for field in _of_decision(seen.is_routing, routed.queues, picked.queues)
    )
    real = jnp.arange(time.shape[1]) < seen.shop.queue_length[:, None]
    queues = Queues(jnp.where(real, operation.astype(jnp.int32), -1), real * time, real * ready)
    shop = dataclasses.replace(routed.instance, floor=None, least=None)

    def blanked(path: tuple, values: Array) -> Array:
        job = jnp.arange(len(values)) if path[0].name in _BY_JOB else shop.job
        return jnp.where(job < released, values.T, jnp.zeros((), values.dtype)).T

    jobs = jax.tree.map_with_path(blanked, shop)
    return seen._replace(shop=seen.shop._replace(queues=queues, jobs=jobs))


def _machines(seen: Candidates) -> tuple[Array, ...]:
    assert seen.running is not None and seen.ends is not None
    running = jnp.where(seen.ends < jnp.inf, seen.running.astype(jnp.int32), -1)
    return seen.queue_length, seen.queue_work, seen.busy_until, running


def _of_decision(is_routing: Array, in_routing: object, in_sequencing: object) -> tuple:
    return jax.tree.map(lambda a, b: jnp.where(is_routing, a, b), in_routing, in_sequencing)
