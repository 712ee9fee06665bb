"""Jobs with the same number of rows each, so that some can be cut out and others put in.

Axes: `J` jobs, `O` the most operations of one, `C` the most candidates of an operation.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from bertgp_jax.domains.jobshop.instance import MAX_CELLS, Instance
from bertgp_jax.domains.jobshop.model.floor import Floor
from bertgp_jax.domains.jobshop.model.pauses import PauseArrays
from bertgp_jax.errors import InputError


class JobTable(NamedTuple):
    """The fields of an `Instance` and its floor, by job. Rows after a job's end are padding."""

    release: Any  # [J]
    due: Any
    weight: Any
    counted: Any
    release_into: Any  # see `Pauses`
    due_into: Any
    candidates: Any  # [J, O]
    next_time: Any
    work_remaining: Any
    operations_after: Any
    family: Any
    move: Any
    machines: Any  # [J, O, C]
    times: Any

    def padded(self, jobs: int, steps: int, width: int) -> "JobTable":
        """Pads the table, on the host, to at least this size. A padding job is never released."""
        size = np.maximum((jobs, steps, width), self.times.shape)
        _check_size(int(size.prod()))
        grown = JobTable(*(np.zeros(size[: x.ndim], x.dtype) for x in self))
        grown.release[:] = np.inf
        for new, old in zip(grown, self, strict=True):
            new[tuple(map(slice, old.shape))] = old
        return grown

    def instance(self, machine_count: int, floor: Floor | None) -> Instance:
        """Converts the table to an instance, whose row `j * O + o` is operation `o` of job `j`.

        The floor takes its families, moves and offsets into pauses from the table.
        """
        jobs, steps, _ = self.times.shape
        flat = {name: x.reshape(jobs * steps, *x.shape[2:]) for name, x in self._items()[6:]}
        family, move = flat.pop("family"), flat.pop("move")
        numbers = jnp.arange(jobs, dtype=jnp.uint32)
        if floor:
            pauses = floor.pauses and PauseArrays(floor.pauses.table, *self[4:6])
            move = move if floor.move.size else move[:0]
            floor = floor._replace(family=family, move=move, pauses=pauses)
        return Instance(
            **dict(self._items()[:4]),
            **flat,
            first_operation=numbers * steps,
            job=jnp.repeat(numbers, steps),
            machine_count=machine_count,
            floor=floor,
        )

    def _items(self) -> list[tuple[str, Any]]:
        return [*self._asdict().items()]


def table_of(instance: Instance) -> JobTable:
    """Converts an instance of NumPy arrays to a table."""
    steps = 1 + int(instance.operations_after.max())
    _check_size(len(instance.release) * steps * instance.times.shape[1])
    at = instance.first_operation[:, None].astype(int) + np.arange(steps)
    floor, fields = instance.floor, vars(instance).copy()
    fields["family"] = floor.family if floor else np.zeros(1, np.uint32)
    fields["move"] = floor.move if floor and floor.move.size else np.zeros(1)
    for name in ("release_into", "due_into"):
        fields[name] = getattr(floor.pauses, name) if floor and floor.pauses else np.zeros(len(at))
    of_jobs, of_operations = JobTable._fields[:6], JobTable._fields[6:]
    return JobTable(
        *(fields[name] for name in of_jobs),
        *(np.take(fields[name], at, axis=0, mode="clip") for name in of_operations),
    )


def _check_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise InputError(
            "for rollouts, jobs × the most operations × the most candidates may be at most "
            f"{MAX_CELLS:,}"
        )
