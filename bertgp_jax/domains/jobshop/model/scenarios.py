"""Generators of random shops.

HH, HL, LH and LL follow Liu, Piplani and Toro (IJPR 60(13), 2022), as the paper does. Their
high heterogeneity is 5..25; the paper prints 5..15, which does not give its results' scale.
`large` is the standard shop of the GP scheduling literature, as in the Java GPJSS.
"""

import functools
from collections.abc import Callable, Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bertgp_jax.backend import streams
from bertgp_jax.backend.indexing import pick
from bertgp_jax.backend.lanes import ranks
from bertgp_jax.domains.jobshop.instance import MAX_CELLS, Instance, from_arrays
from bertgp_jax.domains.jobshop.model import mixed
from bertgp_jax.errors import InputError


class Scenario(NamedTuple):
    """A distribution over shops.

    Attributes:
        sample: Draws one instance from a key. It is traced, so its shapes are fixed.
        objective: The name of the objective to minimise unless the config names another.
        weighted: Whether weights differ, which puts `W` in the terminal set.
        test_instances: The size of the test set and of the validation set.
        queue_limit: In training, rules that let a queue pass this length score +inf.
        due_dates: Whether jobs have them. If not, whatever needs them is refused.
        batch: `batch(key, n)` draws a generation's shops, where they are not independent.
        held_out: `held_out(split, numbers)` gives those shops of the validation or test set,
            where they are not further draws of `sample`.
        sizes: The number of shops of each split, where those are fixed sets.
        floor_terminals: `SET` if it has changeovers, and `TRT` if it has transport.
        one_shop: Whether all instances have the same machines and kind of jobs, so that one can
            stand for another's future.
    """

    sample: Callable[[Array], Instance]
    objective: str = "total_tardiness"
    weighted: bool = False
    test_instances: int = 2000
    queue_limit: int | None = None
    due_dates: bool = True
    batch: Callable[[Array, int], Instance] | None = None
    held_out: Callable[[str, Array], Instance] | None = None
    sizes: Mapping[str, int] = {}
    floor_terminals: tuple[str, ...] = ()
    one_shop: bool = True

    def training_set(self, key: Array, count: int) -> Instance:
        """Draws the `count` instances of one generation, stacked on a first axis."""
        if self.batch:
            return self.batch(key, count)
        return jax.vmap(self.sample)(jax.random.split(key, count))

    def held_out_set(self, split: str, numbers: Array) -> Instance:
        """The instances with these numbers in the `validation` or the `test` set, stacked."""
        if self.held_out:
            return self.held_out(split, numbers)
        return jax.vmap(self.sample)(streams.held_out_keys(split, numbers))


class NamedScenario(NamedTuple):
    """A scenario as a plug-in; `make` receives the keys of `config.shop` that are set."""

    name: str
    make: Callable[..., Scenario]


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
    _check_times(times, due_factor)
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


def large_shop(
    utilisation: float = 0.85,
    jobs: int | None = None,
    due_factor: tuple[float, float] | None = None,
    warm_up: int | None = None,
    counted: int | None = None,
) -> Scenario:
    """Ten machines; 1..10 operations a job, each with 1..10 candidates that share one time.

    Args:
        utilisation: The load, which sets the mean gap between releases.
        jobs: By default one and a half times those that warm up or count, so 9,000. The last
            keep the shop loaded until the counted ones finish.
        due_factor: The bounds of a job's allowance, in multiples of its work. Without them it is
            200 for each operation.
        warm_up: The first jobs, which do not count: 1,000, or a ninth of `jobs`.
        counted: The next, which do: 5,000, or five ninths of `jobs`.
    """
    machines = steps = 10
    gap = 27.5 / _checked_load(utilisation)
    usual = 9000 if jobs is None else _checked_jobs(jobs)
    warm_up = usual // 9 if warm_up is None else warm_up
    counted = usual * 2 // 3 - usual // 9 if counted is None else counted
    count = _checked_jobs(jobs or max((warm_up + counted) * 3 // 2, 2))
    window = _window(count, warm_up, counted)
    if due_factor is not None:
        _check_due_factor(due_factor)

    def sample(key: Array) -> Instance:
        order, choices, duration, length, arrival, priority = streams.uniforms(
            key, (count, steps, machines), (count, steps), (count, steps, 1), *[(count,)] * 3
        )
        operations = streams.integers(length, 1, steps)
        candidates = streams.integers(choices, 1, machines)
        candidates *= jnp.arange(steps) < operations[:, None]
        listed = jnp.arange(machines) < candidates[..., None]
        release = (-gap * jnp.log(arrival)).cumsum()
        time, allowance = 1 + 98 * duration, 200 * operations
        if due_factor is not None:
            (draw,) = streams.uniforms(streams.beside(key), (count,))
            work = jnp.where(candidates > 0, time[..., 0], 0).sum(axis=1)
            allowance = work * (due_factor[0] + draw * (due_factor[1] - due_factor[0]))
        return from_arrays(
            release=release,
            due=release + allowance,
            weight=_weights(priority),
            counted=window,
            machines=jnp.where(listed, ranks(order), -1),
            times=time,
            machine_count=machines,
        )

    return Scenario(sample, "mean_flowtime", weighted=True, test_instances=50, queue_limit=100)


def custom_shop(
    machines: int = 10,
    operations: tuple[int, int] = (2, 6),
    candidates: tuple[int, int] | None = None,
    times: tuple[int, int] = (5, 25),
    due_factor: tuple[float, float] = (1.0, 2.0),
    utilisation: float = 0.9,
    jobs: int = 200,
    weighted: bool = False,
    warm_up: int = 0,
    counted: int | None = None,
) -> Scenario:
    """A shop of any size and load. Each range is uniform, with both bounds included.

    Args:
        machines: The number of machines.
        operations: The number of a job's operations.
        candidates: How many random machines can do an operation; by default 1 to 3.
        times: Processing times: whole numbers, drawn for each candidate.
        due_factor: A job's allowance, in multiples of its mean work.
        utilisation: The load if routing ignored the times, which sets the mean gap.
        jobs: The number of jobs.
        weighted: Whether weights are 1, 2 and 4, as in `large`, instead of 1.
        warm_up: The first jobs, which do not count.
        counted: The next, which do; by default all the rest.
    """
    fewest, width = candidates or (1, min(3, machines))
    steps, count = operations[1], _checked_jobs(jobs)
    _check_times(times, due_factor)
    for name, (low, high), most in (
        ("machines", (machines, machines), 10_000),
        ("operations", operations, 1000),
        ("candidates", (fewest, width), min(machines, 100)),
    ):
        if not (type(low) is type(high) is int and 1 <= low <= high <= most):
            raise InputError(f"{name} must be whole and lie in 1..{most:,}, not {low}..{high}")
    if count * max(steps * width, machines) > MAX_CELLS:
        raise InputError(
            f"jobs × operations × candidates, and jobs × machines, may be at most {MAX_CELLS:,}"
        )
    window = _window(count, warm_up, count - warm_up if counted is None else counted)
    gap = sum(operations) / 2 * sum(times) / 2 / (machines * _checked_load(utilisation))

    def sample(key: Array) -> Instance:
        order, duration, choices, length, arrival, allowance, priority = streams.uniforms(
            key, *[(count, steps, width)] * 2, (count, steps), *[(count,)] * 4
        )
        listed = jnp.arange(width) < streams.integers(choices, fewest, width)[..., None]
        listed &= (jnp.arange(steps) < streams.integers(length, *operations)[:, None])[..., None]
        time = jnp.where(listed, streams.integers(duration, int(times[0]), int(times[1])), 0.0)
        work = (time.sum(axis=2) / jnp.maximum(listed.sum(axis=2), 1)).sum(axis=1)
        # The maximum undoes the rounding of a parallel sum, which could put releases out of order.
        release = lax.cummax((-gap * jnp.log(arrival)).cumsum())
        return from_arrays(
            release=release,
            due=release + work * (due_factor[0] + allowance * (due_factor[1] - due_factor[0])),
            weight=_weights(priority) if weighted else 1.0,
            counted=window,
            machines=jnp.where(listed, _distinct(order, machines), -1),
            times=time,
            machine_count=machines,
        )

    held_out = min(max(1_000_000 // (count * steps), 20), 2000)
    return Scenario(sample, weighted=weighted, test_instances=held_out)


def mixed_shops(due_dates: bool, jobs: int = 200) -> Scenario:
    """Shops of many kinds, each in the unit of time in which reference rules score about 1.

    Args:
        due_dates: Whether the objective is the mean weighted tardiness, or else the flowtime.
        jobs: The number of jobs.
    """
    count = _checked_jobs(jobs)
    return Scenario(
        lambda key: mixed.draw(key, mixed.kind_of(key), count, due_dates),
        "mean_weighted_tardiness" if due_dates else "mean_weighted_flowtime",
        weighted=True,
        queue_limit=max(count // 2, 100),
        due_dates=due_dates,
        floor_terminals=("SET", "TRT"),
        one_shop=False,
    )


def _distinct(uniform: Array, count: int) -> Array:
    """Different numbers below `count` along the last axis: each picks among those still free."""
    position = jnp.arange(uniform.shape[-1])

    def make_room(i: Array, picks: Array) -> Array:
        k = len(position) - 1 - i
        return picks + ((position > k) & (picks >= picks[..., k, None]))

    return lax.fori_loop(0, len(position), make_room, pick(uniform, count - position))


def _weights(uniform: Array) -> Array:
    return jnp.where(uniform < 0.2, 1, jnp.where(uniform < 0.8, 2, 4))


def _window(jobs: int, warm_up: int, counted: int) -> np.ndarray:
    """`[jobs]` Whether each job counts."""
    if not 0 <= warm_up < warm_up + counted <= jobs:
        raise InputError(
            f"warm_up ({warm_up:,}) and 1 or more counted ({counted:,}) must fit in jobs ({jobs:,})"
        )
    return (np.arange(jobs) >= warm_up) & (np.arange(jobs) < warm_up + counted)


def _check_times(times: tuple[int, int], due_factor: tuple[float, float]) -> None:
    if len(times) != 2 or not 0 <= times[0] <= times[1] or not times[1] > 0:
        raise InputError(f"times must be (low, high) with 0 <= low <= high, not {times}")
    if any(bound != int(bound) for bound in times):
        raise InputError(f"times must be whole numbers, not {times}")
    _check_due_factor(due_factor)


def _check_due_factor(due_factor: tuple[float, float]) -> None:
    if len(due_factor) != 2 or not 0 <= due_factor[0] <= due_factor[1]:
        raise InputError(f"due_factor must be (low, high) with 0 <= low <= high, not {due_factor}")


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
    "custom": custom_shop,
    "mixed": functools.partial(mixed_shops, True),
    "mixed_flow": functools.partial(mixed_shops, False),
}
"""A factory for each built-in scenario; keyword arguments override its settings."""
