"""Checks the arrays of a user's shop. Traced arrays are checked for their shapes alone."""

from typing import Any

import jax
import numpy as np
from jax import Array

from bertgp_jax.errors import InputError

MAX_TIME = 1e15
"""The largest time, due date or weight. Their sums stay finite even in float32."""


def check_arrays(machines: Array, times: Array, machine_count: int, **of_jobs: Any) -> None:
    """Raises `InputError` unless the arguments of `from_arrays` fit together.

    Args:
        machines: `[J, O, C]` Each operation's candidate machines, padded with -1.
        times: `[J, O, C]` or `[J, O, 1]` The processing times.
        machine_count: The number of machines.
        **of_jobs: `[J]` The jobs' arrays by name. `weight` and `counted` may be scalars.
    """
    if machines.ndim != 3 or not machines.size or machines.dtype.kind not in "iu":
        raise InputError(f"machines must be whole numbers [J, O, C], not {jax.typeof(machines)}")
    if times.shape not in (machines.shape, (*machines.shape[:2], 1)):
        raise InputError(f"times has the shape {times.shape}, but machines has {machines.shape}")
    if not isinstance(machine_count, int | np.integer) or machine_count < 1:
        raise InputError(f"machine_count must be a whole number above 0, not {machine_count!r}")
    for name, values in of_jobs.items():
        is_shared = name in ("weight", "counted") and np.shape(values) in ((), (1,))
        if np.shape(values) != (len(machines),) and not is_shared:
            raise InputError(f"{name} has the shape {np.shape(values)}, for {len(machines)} jobs")
    if not isinstance(machines, jax.core.Tracer):
        real = np.asarray(machines) >= 0
        if np.asarray(machines).min() < -1 or (real[..., 1:] > real[..., :-1]).any():
            raise InputError("machines: only -1 pads, and only after an operation's candidates")


def check_instance(instance: Any) -> None:
    """Raises `InputError` if an instance, which must not be traced, has invalid values."""
    if not hasattr(instance, "first_operation"):
        raise InputError(f"`sample` must give what `from_arrays` gives, not {instance!r:.60}")
    shop = jax.device_get(instance)
    left = shop.operations_after[shop.first_operation]
    used = np.concatenate([*map(np.arange, shop.first_operation, shop.first_operation + left + 1)])
    release = shop.release[shop.counted | (shop.release != np.inf)]  # but for padding jobs

    def within(values: Any) -> bool:
        return bool(((values >= 0) & (values <= MAX_TIME)).all())

    faults = {
        f"release must lie in 0..{MAX_TIME:g}": not within(release),
        "release must ascend: sort the jobs by it": (np.diff(release) < -1e-6 * release[1:]).any(),
        f"times must lie in 0..{MAX_TIME:g}": not within(shop.times),
        f"weight must lie in 0..{MAX_TIME:g}": not within(shop.weight),
        "due must not be NaN": np.isnan(shop.due).any(),
        f"machines must lie in 0..{shop.machine_count - 1}": shop.machines.max()
        >= shop.machine_count,
        "each job needs an operation, and none after a padded one": not shop.candidates[
            used.astype(int)
        ].all(),
    }
    for fault, found in faults.items():
        if found:
            raise InputError(fault)
