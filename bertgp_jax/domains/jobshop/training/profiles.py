"""What an order book is like, to warn where rules meet one unlike those of their training."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import jax
import msgspec
import numpy as np

from bertgp_jax.domains.jobshop.instance import Job, jobs_of
from bertgp_jax.domains.jobshop.model.floor import Site
from bertgp_jax.domains.jobshop.training import sources
from bertgp_jax.errors import InputError
from bertgp_jax.io.files import typed
from bertgp_jax.runs.store import folder

FILE = "shop.json"
FACTOR, OVERDUE = 2.0, 0.1
"""A figure is unlike beyond this factor, and the share of overdue orders beyond this difference."""
_PARTS = {"SET": "changeovers", "TRT": "transport"}


class Profile(msgspec.Struct):
    """Medians, but for the last three."""

    time: float  # of an operation
    allowance: float  # from release to due date, in multiples of the job's work; 0 without
    load: float  # the work of each machine, over the time in which it is released
    overdue: float  # the share of the jobs that cannot be on time
    floor: list[str]


def profile_of(jobs: Sequence[Job], site: Site, has_due_dates: bool) -> Profile:
    """Of the first 2,000 jobs."""
    jobs = jobs[:2000]
    times = [[np.median([time for _, time in step]) for step in job.operations] for job in jobs]
    machines = {machine for job in jobs for step in job.operations for machine, _ in step}
    work, (release, due) = np.array([*map(sum, times)]), np.array([job[1:3] for job in jobs]).T
    allowance = (due - release) / work.clip(1e-9) * has_due_dates
    return Profile(
        time=float(np.median(np.concatenate(times))),
        allowance=float(np.median(allowance)),
        load=float(work.sum() / len(machines) / (np.ptp(release) + np.median(work) or 1)),
        overdue=float((allowance < 1).mean() * has_due_dates),
        floor=[_PARTS[name] for name in site.terminals],
    )


def trained_on(run: Path) -> Profile | None:
    """That of a run's folder. An older run on files has none."""
    if (path := run / FILE).exists():
        return typed(folder.read_json(path), Profile, path, "a shop's profile")
    with contextlib.suppress(InputError):
        config = folder.stored_config(run, {})
        if config.scenario in sources.generators(config):
            scenario, _ = sources.load_scenario(config)
            shop = jax.device_get(jax.jit(scenario.sample)(jax.random.key(0, impl="threefry2x32")))
            own = profile_of(jobs_of(shop), Site(), scenario.due_dates)
            return msgspec.structs.replace(own, floor=[_PARTS[x] for x in scenario.floor_terminals])
    return None


def differences(book: Profile, trained: Profile) -> Iterator[str]:
    figures = {
        "an operation takes {:.3g}, against {:.3g}": (book.time, trained.time),
        "an order is allowed {:.2g} times its work, against {:.2g}": (
            book.allowance,
            trained.allowance,
        ),
        "work arrives at {:.0%} of capacity, against {:.0%}": (book.load, trained.load),
    }
    for text, (own, theirs) in figures.items():
        if own and theirs and not 1 / FACTOR <= own / theirs <= FACTOR:
            yield text.format(own, theirs)
    if abs(book.overdue - trained.overdue) > OVERDUE:
        yield f"{book.overdue:.0%} of the orders cannot be on time, against {trained.overdue:.0%}"
    yield from (f"it has {part}" for part in book.floor if part not in trained.floor)
