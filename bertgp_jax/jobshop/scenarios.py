"""Generators of random shops.

HH, HL, LH and LL follow Liu, Piplani and Toro (IJPR 60(13), 2022), as the paper does. Their
high heterogeneity is 5..25; the paper prints 5..15, which does not give its results' scale.
`large` is the standard shop of the GP scheduling literature, as in the Java GPJSS.
"""

import functools
from collections.abc import Callable, Mapping
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from bertgp_jax.errors import InputError
from bertgp_jax.jobshop import streams
from bertgp_jax.jobshop.instance import Instance, from_arrays, ranks


class Scenario(NamedTuple):
    """A distribution over shops.

    Attributes:
        sample: Draws one instance from a key. It is traced, so its shapes are fixed.
        objective: The name of the objective to minimise unless the config names another.
        weighted: Whether weights differ, which puts `W` in the terminal set.
        test_instances: The size of the test set and of the validation set.
        queue_limit: In training, rules that let a queue pass this length score +inf.
    """

    sample: Callable[[Array], Instance]
    objective: str = "total_tardiness"
    weighted: bool = False
    test_instances: int = 2000
    queue_limit: int | None = None


def work_centres(
    times: tuple[int, int] = (5, 25),
    due_factor: tuple[float, float] = (1.0, 2.0),
    utilisation: float = 0.9,
    jobs: int | None = None,
) -> Scenario:
    """Three centres of two machines; each job visits every centre once, in random order.

    Args:
        times: The bounds of the integer processing times.
        due_factor: The bounds of a job's allowance, in multiples of its mean work.
        utilisation: The load, which sets the mean gap between releases.
        jobs: By default, as many as arrive in 1,000 time units.
    """
    centres, size = 3, 2
    if len(times) != 2 or not 0 <= times[0] <= times[1] or not times[1] > 0:
        raise InputError(f"times must be (low, high) with 0 <= low <= high, not {times}")
    if any(bound != int(bound) for bound in times):
        raise InputError(f"times must be whole numbers, not {times}")
    if len(due_factor) != 2 or not 0 <= due_factor[0] <= due_factor[1]:
        raise InputError(f"due_factor must be (low, high) with 0 <= low <= high, not {due_factor}")
    gap = sum(times) / 2 / (size * _checked_load(utilisation))
    count = _checked_jobs(round(1000 / gap) if jobs is None else jobs)

    def sample(key: Array) -> Instance:
        order, duration, arrival, allowance = streams.uniforms(
            key, (count, centres), (count, centres, size), (count,), (count,)
        )
        number = jnp.arange(count)
        initial = number < centres * size
        route = ranks(order)
        # Renaming the centres cyclically fixes the first one and leaves the rest random.
        rotated = (route - route[:, :1] + (number // size)[:, None]) % centres
        route = jnp.where(initial[:, None], rotated, route)
        time = streams.integers(duration, int(times[0]), int(times[1])).astype(float)
        release = jnp.where(initial, 0, jnp.round(-gap * jnp.log(arrival))).cumsum()
        factor = due_factor[0] + allowance * (due_factor[1] - due_factor[0])
        return from_arrays(
            release=release,
            due=jnp.round(release + factor * time.reshape(count, -1).sum(axis=1) / size),
            machines=size * route[..., None] + jnp.arange(size),
            times=time,
            machine_count=centres * size,
        )

    return Scenario(sample)


def large_shop(utilisation: float = 0.85, jobs: int = 9000) -> Scenario:
    """Ten machines; 1..10 operations a job, each with 1..10 candidates that share one time.

    Args:
        utilisation: The load, which sets the mean gap between releases.
        jobs: The first ninth warm the shop up and the next five ninths count: by default,
            jobs 1,001 to 6,000. The rest keep the shop loaded until those finish.
    """
    machines = steps = 10
    gap = 27.5 / _checked_load(utilisation)
    count = _checked_jobs(jobs)

    def sample(key: Array) -> Instance:
        order, choices, duration, length, arrival, priority = streams.uniforms(
            key, (count, steps, machines), (count, steps), (count, steps, 1), *[(count,)] * 3
        )
        operations = streams.integers(length, 1, steps)
        candidates = streams.integers(choices, 1, machines)
        candidates *= jnp.arange(steps) < operations[:, None]
        listed = jnp.arange(machines) < candidates[..., None]
        release = (-gap * jnp.log(arrival)).cumsum()
        number = jnp.arange(count)
        return from_arrays(
            release=release,
            due=release + 200 * operations,
            weight=jnp.where(priority < 0.2, 1, jnp.where(priority < 0.8, 2, 4)),
            counted=(number >= count // 9) & (number < count * 2 // 3),
            machines=jnp.where(listed, ranks(order), -1),
            times=1 + 98 * duration,
            machine_count=machines,
        )

    return Scenario(sample, "mean_flowtime", weighted=True, test_instances=50, queue_limit=100)


def _checked_load(utilisation: float) -> float:
    if not 0.01 <= utilisation <= 10:
        raise InputError(f"utilisation must lie in 0.01..10, not {utilisation}")
    return utilisation


def _checked_jobs(jobs: int) -> int:
    if not 2 <= jobs <= 200_000:
        raise InputError(f"a generated shop has 2 to 200,000 jobs, not {jobs}")
    return jobs


SCENARIOS: Mapping[str, Callable[..., Scenario]] = {
    "HH": functools.partial(work_centres, times=(5, 25), due_factor=(1.0, 2.0)),
    "HL": functools.partial(work_centres, times=(5, 25), due_factor=(1.0, 3.0)),
    "LH": functools.partial(work_centres, times=(10, 20), due_factor=(1.0, 2.0)),
    "LL": functools.partial(work_centres, times=(10, 20), due_factor=(1.0, 3.0)),
    "large": large_shop,
}
"""A factory for each built-in scenario; keyword arguments override its settings."""
