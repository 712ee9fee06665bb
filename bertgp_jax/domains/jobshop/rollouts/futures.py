"""Samples futures: the orders that followed a random moment in a stream of past orders.

Orders that came together so stay together, and the wait for the first is as long as it really is.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bertgp_jax.backend import runtime, streams
from bertgp_jax.backend.batching import rows
from bertgp_jax.backend.programs import Program
from bertgp_jax.domains.jobshop.model.scenarios import Scenario
from bertgp_jax.domains.jobshop.rollouts.job_table import JobTable, table_of
from bertgp_jax.errors import InputError

HORIZON = 12
"""The number of jobs in one future."""
_DRAWN = 4000
"""The approximate number of jobs that are sampled as a scenario's past."""


class Past(NamedTuple):
    """A stream of orders that repeats after `span`. Its first `HORIZON` jobs recur at its end."""

    jobs: JobTable
    span: float


class Futures(NamedTuple):
    """`[N]` sampled futures: each one's first job in the past, and the shift of its times."""

    first: Array
    shift: Array


def past_of(tables: Sequence[JobTable]) -> Past | None:
    """Joins streams of orders into one. Returns None if each one's orders all came at once.

    The orders with which a stream opens are its shop's backlog, not arrivals, and are left out.
    """
    _, steps, width = np.max([table.times.shape for table in tables], axis=0)
    parts, span = [], 0.0
    for table in (each.padded(0, steps, width) for each in tables):
        later = (table.release > table.release[0]) & np.isfinite(table.release)
        if later.any():
            parts.append(_shifted(rows(table, later), span - table.release[0]))
            span = float(parts[-1].release[-1])
    if not parts:
        return None
    jobs = jax.tree.map(lambda *leaves: np.concatenate(leaves), *parts)
    rounds, numbers = np.divmod(np.arange(len(jobs.release) + HORIZON), len(jobs.release))
    return Past(_shifted(rows(jobs, numbers), rounds * span), span)


def scenario_past(scenario: Scenario) -> Past | None:
    """Samples a scenario's past from training shops, and so from no validation or test shop."""
    if not scenario.one_shop:
        raise InputError("rollouts need one shop's past, and this scenario draws many shops")
    key = jax.random.key(0, impl="threefry2x32")
    with runtime.float64():
        count = -(-_DRAWN // len(jax.eval_shape(scenario.sample, key).release))
        keys = streams.future_keys(count)
        shops = jax.device_get(Program(jax.vmap(scenario.sample))(keys))
    return past_of([table_of(rows(shops, i)) for i in range(count)])


def draw(key: Array, past: Past, count: int, now: Array) -> Futures:
    """Draws `count` futures that begin at `now`, one from each equal part of the past."""
    (within,) = streams.uniforms(key, (count,))
    moments = (jnp.arange(count) + within) / count * past.span
    return Futures(jnp.searchsorted(past.jobs.release, moments).astype(jnp.uint32), now - moments)


def imagined(past: Past, future: Futures) -> JobTable:
    """Returns the `HORIZON` jobs of one future."""
    jobs = jax.tree.map(lambda x: lax.dynamic_slice_in_dim(x, future.first, HORIZON), past.jobs)
    return _shifted(jobs, future.shift)._replace(counted=jnp.ones(HORIZON, bool))


def _shifted(jobs: JobTable, by: Array | np.ndarray | float) -> JobTable:
    return jobs._replace(release=jobs.release + by, due=jobs.due + by)
