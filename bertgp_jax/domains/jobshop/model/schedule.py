"""Records where and when each operation ran."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from bertgp_jax.backend.indexing import put, take
from bertgp_jax.domains.jobshop.instance import Instance
from bertgp_jax.domains.jobshop.simulation.simulator import Event, Observer


class Schedule(NamedTuple):
    """Each operation's machine and times, with a spare last row for writes that mean nothing."""

    machine: Array  # [N + 1]; -1 if the operation never started
    start: Array  # [N + 1]
    end: Array  # [N + 1]
    turn: Array  # [N + 1] how many have started up to and with it; the spare row counts them


def _init(instance: Instance) -> Schedule:
    rows = len(instance.job) + 1
    return Schedule(
        jnp.full(rows, -1, jnp.int32), jnp.zeros(rows), jnp.zeros(rows), jnp.zeros(rows, int)
    )


def _update(schedule: Schedule, event: Event, instance: Instance) -> Schedule:
    row = jnp.where(event.started, event.operation, len(instance.job))
    machine, end = put(schedule.machine, event.machine, row), put(schedule.end, event.end, row)
    if event.finished is not None:  # a closure may have put it back, or it was under way at 0
        machine, end = (
            put(machine, event.machine, event.finished),
            put(end, event.now, event.finished),
        )
    count = take(schedule.turn, len(instance.job)) + event.started
    turn = put(put(schedule.turn, count, row), count, len(instance.job))
    return Schedule(machine, put(schedule.start, event.now, row), end, turn)


RECORD_SCHEDULE = Observer(_init, _update)
"""The observer whose record is a `Schedule`."""


def together(*observers: Observer) -> Observer:
    """Combines several observers into one, whose record is a list of theirs."""
    return Observer(
        lambda instance: [observer.init(instance) for observer in observers],
        lambda records, event, instance: [
            observer.update(record, event, instance)
            for observer, record in zip(observers, records, strict=True)
        ],
    )
