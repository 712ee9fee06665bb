"""Schedules as tables, in the names of their orders."""

from pathlib import Path
from typing import NamedTuple

from bertgp_jax.formats.files import csv_text, write_atomically
from bertgp_jax.formats.orders import Orders
from bertgp_jax.jobshop.schedule import Schedule


class ScheduledOperation(NamedTuple):
    job: str
    operation: str
    machine: str
    start: float
    end: float


def named(orders: Orders, schedule: Schedule) -> list[ScheduledOperation]:
    """A row for each operation, job by job in order of release."""
    columns = (column.tolist() for column in schedule)
    return [
        ScheduledOperation(job, operation, orders.machines[machine], start, end)
        for (job, operation), machine, start, end in zip(orders.operations, *columns, strict=True)
    ]


def write_schedule(path: str | Path, operations: list[ScheduledOperation]) -> None:
    """Writes `job,operation,machine,start,end`."""
    write_atomically(Path(path), csv_text(row._asdict() for row in operations))
