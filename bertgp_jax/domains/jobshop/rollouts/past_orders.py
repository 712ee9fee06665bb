"""A shop's past orders, as the source of futures for another book of that shop."""

import dataclasses
from pathlib import Path

from bertgp_jax.domains.jobshop.formats.reading import read_shop
from bertgp_jax.domains.jobshop.formats.sheets import with_floor_of
from bertgp_jax.domains.jobshop.formats.shop import Options, Shop
from bertgp_jax.domains.jobshop.instance import Job, host_instance
from bertgp_jax.domains.jobshop.model.floor import Site
from bertgp_jax.domains.jobshop.rollouts.futures import HORIZON, Past, past_of
from bertgp_jax.domains.jobshop.rollouts.job_table import table_of
from bertgp_jax.errors import InputError
from bertgp_jax.io.cells import name_key
from bertgp_jax.io.durations import UNITS
from bertgp_jax.io.files import split_part


def read_history(name: str | Path, options: Options) -> Shop:
    """Reads a file of past orders, including their finished operations."""
    return read_shop(name, dataclasses.replace(options, is_history=True))


def read_with_history(book: str | Path, name: str | Path, options: Options) -> tuple[Shop, Shop]:
    """Reads an order book and the history `name` of the same shop, and returns both.

    The history shares a workbook's floor sheets, and the book gets all the history's machines.
    """
    shared = with_floor_of(split_part(book)[0], options)
    history = read_history(name, dataclasses.replace(shared, start=None, sheet=None, instance=None))
    shop = read_shop(book, dataclasses.replace(options, history=history))
    used = {shop.machines[m] for job in shop.jobs for step in job.operations for m, _ in step}
    known = {*map(name_key, history.machines)}
    if known.isdisjoint(map(name_key, used)) or not known <= {*map(name_key, shop.machines)}:
        raise InputError(f"{history.name} seems to be another shop's: its machines differ")
    if shop.has_due_dates and not history.has_due_dates:
        raise InputError(f"{shop.name} has due dates, so {history.name} needs them too")
    return shop, history


def past_for(history: Shop, book: Shop) -> Past:
    """Converts a history to a `Past` with the book's unit, machine numbers and family numbers."""
    site, count = history.site, sum(len(job.operations) for job in history.jobs)
    scale = UNITS[history.unit] / UNITS[book.unit] if history.unit and book.unit else 1
    known = {name_key(name): k for k, name in enumerate(book.machines)}
    number = [known[name_key(name)] for name in history.machines]
    family = {k: book.families[name] for name, k in history.families.items()}
    jobs = [
        Job(
            [[(number[machine], time * scale) for machine, time in step] for step in operations],
            release * scale,
            due * scale,
            weight,
        )
        for operations, release, due, weight in history.jobs
    ]
    own = Site(
        families=[family.get(k, 0) for k in site.families], moves=[x * scale for x in site.moves]
    )
    floor, instance = own.arrays(count, len(known)), host_instance(jobs, len(book.machines))
    past = past_of([table_of(dataclasses.replace(instance, floor=floor))])
    if past is None or len(jobs) <= HORIZON:
        raise InputError(
            f"{history.name}: futures need more than {HORIZON} past orders, released over time"
        )
    return past
