"""Summaries of order books, to warn when rules meet one unlike those they were trained on."""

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
"""A warning needs figures that differ by this factor, or overdue shares that differ this much."""
_PARTS = {"SET": "changeovers", "TRT": "transport"}


class Profile(msgspec.Struct):
    """A summary of an order book. `time` and `allowance` are medians."""

    time: float  # of an operation
    allowance: float  # from release to due date, in multiples of the job's work; 0 without
    load: float  # the work of each machine, over the time in which it is released
    overdue: float  # the share of the jobs that cannot be on time
    floor: list[str]  # which of changeovers and transport the shop has


def profile_of(jobs: Sequence[Job], site: Site, has_due_dates: bool) -> Profile:
    """Summarises the first 2,000 jobs of a shop."""
    jobs = jobs[:2000]
    times = [[np.median([time for _, time in step]) for step in job.operations] for job in jobs]
    machines = {machine for job in jobs for step in job.operations for machine, _ in step}
    work, (release, due) = np.array([*map(sum, times)]), np.array([job[1:3] for job in jobs]).T
    allowance = (due - release) / work.clip(1e-9)
    return Profile(
        time=float(np.median(np.concatenate(times))),
        allowance=float(np.median(allowance)) if has_due_dates else 0.0,
        load=float(work.sum() / len(machines) / (np.ptp(release) + np.median(work) or 1)),
        overdue=float((allowance < 1).mean()) if has_due_dates else 0.0,
        floor=[_PARTS[name] for name in site.terminals],
    )


def trained_on(run: Path) -> Profile | None:
    """The profile of the shops that a run was trained on, if its folder tells."""
    if (path := run / FILE).exists():
        return typed(folder.read_json(path), Profile, path, "a shop's profile")
    with contextlib.suppress(InputError):
        config = folder.stored_config(run, {})
        if config.scenario in sources.generators(config):
            scenario = sources.load_scenario(config).scenario
            shop = jax.device_get(jax.jit(scenario.sample)(jax.random.key(0, impl="threefry2x32")))
            own = profile_of(jobs_of(shop), Site(), scenario.due_dates)
            return msgspec.structs.replace(own, floor=[_PARTS[x] for x in scenario.floor_terminals])
    return None


def differences(book: Profile, trained: Profile) -> Iterator[str]:
    """Yields a phrase for each way in which an order book is unlike the training shops."""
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
