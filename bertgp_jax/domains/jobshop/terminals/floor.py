"""The terminals of the shop floor. Evolution uses those that a shop gives a meaning."""

from collections.abc import Mapping

import jax.numpy as jnp
from jax import Array

from bertgp_jax.backend.indexing import take
from bertgp_jax.domains.jobshop.candidates import Candidates
from bertgp_jax.domains.jobshop.model.floor import Floor
from bertgp_jax.domains.jobshop.terminals.basic import TIME, Terminal


def changeover(floor: Floor, machine: Array, before: Array, operation: Array) -> Array:
    """The time to change a machine from the family `before` to the operation's."""
    tables, kinds, _ = floor.changeovers.shape
    own, last = (jnp.minimum(x, kinds - 1) for x in (take(floor.family, operation), before))
    return take(
        floor.changeovers.ravel(), (jnp.minimum(machine, tables - 1) * kinds + last) * kinds + own
    )


def _changeover(c: Candidates) -> Array:
    if c.instance.floor is None or c.families is None:
        return jnp.zeros(())
    return changeover(c.instance.floor, c.machine, c.of_machine(c.families), c.operation)


def _transport(c: Candidates) -> Array:
    if c.instance.floor is None or c.origin is None or not c.is_routing:
        return jnp.zeros(())
    times = c.of_machine(take(c.instance.floor.transport, c.origin))
    return jnp.where(c.origin < c.instance.machine_count, times, 0)


FLOOR: Mapping[str, Terminal] = {
    "SET": Terminal("SET", _changeover, "the changeover if it ran next here", TIME, ("0+", "0+")),
    "TRT": Terminal("TRT", _transport, "transport from the job's last machine", TIME, ("0+", "0")),
}
