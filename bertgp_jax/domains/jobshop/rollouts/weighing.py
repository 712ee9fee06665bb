"""The record of one decision: its candidates, their costs, and which of them wins."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from bertgp_jax.backend import lanes
from bertgp_jax.backend.indexing import index, take
from bertgp_jax.domains.jobshop.instance import Instance
from bertgp_jax.domains.jobshop.simulation.floor_simulator import State
from bertgp_jax.domains.jobshop.simulation.simulator import Decision, Event
from bertgp_jax.domains.jobshop.terminals.language import Language

ROUTING, SEQUENCING = range(2)
WATCHED = 16
"""How many of a decision's first candidates have their terminals recorded."""
_TIE = 1e-9
"""The relative difference below which two costs count as equal."""


class Weighed(NamedTuple):
    """The record of a decision among `size` candidates, where 0 means that there was none.

    A lone candidate is not tried, and costs 0.
    """

    size: Array
    now: Array
    subject: Array  # the operation that is routed, or the machine that picks
    options: Array  # [W] its machines, or the operations in its queue
    own: Array  # the position of the rule's choice
    chosen: Array  # the position of the rollouts' choice
    costs: Array  # [W] the mean over the futures; +inf beyond `size`
    errors: Array  # [W] the standard error of its difference from that of the rule's choice
    halves: Array  # [2, W] the means over two halves of the futures
    terminals: Array  # [watched terminals, WATCHED]


def opened(
    watched: Language, instance: Instance, state: State, event: Event, role: Array, width: int
) -> Weighed:
    """Records an event's routing or sequencing decision, before its candidates have costs.

    Args:
        watched: The terminals to record.
        instance: The shop.
        state: The simulator's state before the event.
        event: The event, as the rules would take it.
        role: `ROUTING` or `SEQUENCING`.
        width: The room for candidates, `W`.
    """

    def fitted(values: Array, size: int) -> Array:
        return jnp.pad(values[:size], (0, max(size - len(values), 0)))

    def facts(decision: Decision, subject: Array, options: Array, own: Array) -> Any:
        seen = decision.candidates
        values = watched.features(seen)
        rows = [fitted(jnp.broadcast_to(x, seen.time.shape), WATCHED) for x in values]
        options, table = fitted(options, width), jnp.array(rows).reshape(-1, WATCHED)
        return decision.size, subject, options, lanes.first(options == own), table

    operation = event.routing.candidates.operation
    routed = facts(event.routing, operation, take(instance.machines, operation), event.target)
    queue = take(state.shop.operation, event.machine)
    picked = facts(event.sequencing, event.machine, queue, event.operation)
    size, subject, options, own, table = (
        jnp.where(role == ROUTING, a, b) for a, b in zip(routed, picked, strict=True)
    )
    zeros = jnp.zeros(width), jnp.zeros(width), jnp.zeros((2, width))
    return Weighed(size, event.now, subject, options, own, own, *zeros, table)


def summed_up(decision: Weighed, costs: Array) -> Weighed:
    """Fills in a decision from `[futures, W]` costs. The best mean wins; the rule wins ties."""
    count, width = costs.shape
    means = jnp.where(jnp.arange(width) < decision.size, costs.mean(axis=0), jnp.inf)
    own = take(means, decision.own)
    is_beaten = means.min() < own - _TIE * abs(own)
    spread = (costs - take(costs.T, decision.own)[:, None]).std(axis=0)
    halves = costs[::2], costs[min(1, count - 1) :: 2]
    return decision._replace(
        chosen=jnp.where(is_beaten, index(means.argmin()), decision.own),
        costs=means,
        errors=spread / max(count - 1, 1) ** 0.5,
        halves=jnp.stack([half.mean(axis=0) for half in halves]),
    )
