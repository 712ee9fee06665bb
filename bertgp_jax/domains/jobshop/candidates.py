"""What a terminal can see: the candidates of a decision, the queues and the shop.

Axes: `W` lanes, `M` machines, `Q` queue capacity.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from bertgp_jax.backend.indexing import index, take
from bertgp_jax.domains.jobshop.instance import Instance, Job, from_jobs
from bertgp_jax.errors import looked_up

Reduction = Literal["sum", "mean", "min", "max"]
ValueFn = Callable[["Candidates"], ArrayLike]
_REDUCTIONS = {"sum": (jnp.add, 0.0), "mean": (jnp.add, 0.0)}
_REDUCTIONS |= {"min": (jnp.minimum, jnp.inf), "max": (jnp.maximum, -jnp.inf)}


class Queues(NamedTuple):
    """Each machine's queue, in no order. Only the first `queue_length` of a row are real."""

    operation: Array  # [M, Q] or more rows
    time: Array
    ready: Array


class Candidates(NamedTuple):
    """Up to `W` (operation, machine) pairs of one decision, side by side.

    A field that all of them share is a scalar: the operation in routing, the machine in
    sequencing. Terminals broadcast, so what is shared is computed once.
    """

    now: Array
    operation: Array  # [W] or scalar; a row of the instance
    machine: Array  # [W] or scalar
    time: Array  # [W] the operation's time on the machine
    ready: Array  # [W] or scalar; when the operation became ready
    queue_length: Array  # [M] of every machine, without its running operation
    queue_work: Array  # [M] the summed time of each queue
    busy_until: Array  # [M] the end of each machine's latest started operation
    instance: Instance
    queues: Queues | None = None
    is_routing: bool = False
    families: Array | None = None  # [M] on a floor, that of each machine's latest operation
    origin: Array | None = None  # there, in routing, the job's last machine; M before its first
    running: Array | None = None  # [M] each machine's latest started operation
    ends: Array | None = None  # [M] when that ends; +inf if it has

    def of_machine(self, values: Array) -> Array:
        """Each candidate's entry of an array over machines."""
        return take(values, self.machine)

    def of_operation(self, values: Array) -> Array:
        """Each candidate's entry of an array over operations."""
        return take(values, self.operation)

    def of_job(self, values: Array) -> Array:
        """Each candidate's entry of an array over jobs."""
        return take(values, self.of_operation(self.instance.job))

    def over_queue(
        self, reduce: Reduction, value: ValueFn, where: ValueFn | None = None, empty: float = 0.0
    ) -> Array:
        """The sum, mean, minimum or maximum of a value over the queue of each candidate's machine.

        That queue holds the candidate itself in sequencing, but not in routing.

        Args:
            reduce: `sum`, `mean`, `min` or `max`.
            value: Is given each queued operation as a terminal is given a candidate. It may also
                read the candidate.
            where: Is given each queued operation too, and says whether it counts.
            empty: The result where no operation counts.
        """
        assert self.queues is not None, "only the simulator's candidates have queues"
        queues, width = self.queues, self.queues.time.shape[1]

        def queued(slot: Array) -> Candidates:
            operation, time, ready = (_cell(field, self.machine, slot) for field in queues)
            return self._replace(operation=operation, time=time, ready=ready, is_routing=False)

        count = self.of_machine(self.queue_length)
        return _reduced(reduce, value, where, empty, queued, count, width)

    def over_candidates(
        self, reduce: Reduction, value: ValueFn, where: ValueFn | None = None, empty: float = 0.0
    ) -> Array:
        """Reduces a value as `over_queue` does, but over all the candidates of the decision."""
        if not self.is_routing:
            return self.over_queue(reduce, value, where, empty)
        shop = self.instance

        def listed(column: Array) -> Candidates:
            machine, time = (_cell(x, self.operation, column) for x in (shop.machines, shop.times))
            return self._replace(machine=machine, time=time)

        count = self.of_operation(shop.candidates)
        return _reduced(reduce, value, where, empty, listed, count, shop.times.shape[1])


def in_a_tiny_shop(times: Array, **facts: Any) -> Candidates:
    """Makes candidates to trace a terminal on. `facts` replace arrays of their tiny shop."""
    shop = dataclasses.replace(from_jobs([Job([[(0, 1.0)]])]), **facts)
    places, one = times.astype(jnp.uint32), jnp.ones(1)
    queues = Queues(jnp.zeros((1, 1), jnp.uint32), one[None], one[None])
    seen = Candidates(one[0], places, places, times, times, one, one, one, shop, queues)
    return seen._replace(running=queues.operation[0], ends=one)


def _cell(table: Array, row: Array, column: Array) -> Array:
    if jnp.ndim(row):
        return table.at[row, jnp.broadcast_to(column, row.shape)].get(mode="clip")
    return take(table, row, column)


def _reduced(
    reduce: Reduction,
    value: ValueFn,
    where: ValueFn | None,
    empty: float,
    entry: Callable[[Array], Candidates],
    count: Array,
    width: int,
) -> Array:
    """Takes one entry at a time, so the order of a sum does not depend on the lanes."""
    ((combine, neutral),) = looked_up("reduction", [reduce], _REDUCTIONS)

    def add(i: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        other = entry(i)
        counts = (i < count) & jnp.asarray(where(other) if where else True, bool)
        term = jnp.where(counts, jnp.asarray(value(other), float), neutral)
        total, seen = jnp.broadcast_arrays(combine(carry[0], term), carry[1] + counts)
        return total, seen

    shape = jax.eval_shape(add, index(0), (jnp.zeros(()), jnp.zeros(())))[0].shape
    start = jnp.full(shape, neutral, float), jnp.zeros(shape)
    if width > 1:
        total, seen = lax.fori_loop(index(0), jnp.minimum(index(count.max()), width), add, start)
    else:  # as in the tiny shop, where `count.max()` would look like comparing the candidates
        total, seen = add(index(0), start)
    if reduce == "sum" and isinstance(empty, float) and empty == 0:
        return total  # so XLA drops the count
    return jnp.where(seen > 0, total / seen if reduce == "mean" else total, empty)
