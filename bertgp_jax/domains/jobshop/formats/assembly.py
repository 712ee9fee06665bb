"""Puts a shop together from its jobs' steps and its floor, in working time."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from bertgp_jax.domains.jobshop.formats.calendar import ALWAYS, Clock
from bertgp_jax.domains.jobshop.formats.downtime import read_downtime
from bertgp_jax.domains.jobshop.formats.pair_times import read_changeovers, read_transport
from bertgp_jax.domains.jobshop.formats.plant import Plant
from bertgp_jax.domains.jobshop.formats.progress import Step
from bertgp_jax.domains.jobshop.formats.shop import Shop
from bertgp_jax.domains.jobshop.formats.working_time import pauses_of, working_time
from bertgp_jax.domains.jobshop.instance import MAX_TIME, Job
from bertgp_jax.domains.jobshop.model.floor import Site, merged
from bertgp_jax.errors import InputError, first_few, warn
from bertgp_jax.io.cells import name_key, natural_order
from bertgp_jax.io.durations import UNITS


def assembled(
    name: str,
    steps: Mapping[str, Sequence[Step]],
    facts: Mapping[str, Mapping[str, float]],
    clock: Clock | None,
    plant: Plant,
    history: Shop | None = None,
) -> Shop:
    """Builds a shop from its jobs' steps and the floor's tables.

    Args:
        name: The shop's name.
        steps: The operations still to do, by job.
        facts: The `release`, `due` and `weight` of each job that has them, in elapsed time.
        clock: The date of time 0 and the unit, if the shop has dates.
        plant: The floor's tables.
        history: Past orders, whose machines and families the shop gets too.
    """
    every = [step for own in steps.values() for step in own]
    used = {machine for step in every for machine in step.times}
    spelled = {*map(name_key, used)}
    idle = (x for x in (history.machines if history else ()) if name_key(x) not in spelled)
    machines = sorted({*used, *idle}, key=natural_order)
    number = {machine: k for k, machine in enumerate(machines)}
    family_names = _family_names(every, history)
    families = {name_key(family): k for k, family in enumerate(family_names) if k}
    changeovers = read_changeovers(plant, machines, family_names)
    transport, stops = read_transport(plant, machines), read_downtime(plant, machines, clock)
    downtime = {machine: [stop[:2] for stop in own] for machine, own in stops.items()}
    shifts = plant.shifts_of(machines)
    plant.settle(machines)
    if shifts and clock is None:
        raise InputError("shifts need dates: give --start, such as '2026-03-02 06:00', and --unit")

    extra = max(changeovers.values(), default=0) + max(transport.values(), default=0)
    work = sum(max(step.times.values()) + step.move + extra for step in every)
    closures: Any = {m: [*map(tuple, merged(own).tolist())] for m, own in downtime.items()}
    if clock and (shifts or downtime):
        moments = [x for role in ("release", "due") for x in facts.get(role, {}).values()]
        shifts = shifts or [ALWAYS] * len(machines)
        clock, closures = working_time(clock, shifts, downtime, [0.0, *moments], work)

    def given(role: str, job: str) -> float:
        return 0.0 if role == "release" and steps[job][0].is_running else facts[role][job]

    def value(role: str, job: str) -> float:
        if role == "weight" or not (clock and clock.calendar):
            return given(role, job)
        return clock.worked(round(given(role, job) * UNITS[clock.unit], 3))

    def both(role: str, job: str) -> tuple[float, float]:
        """Returns a job's release or due date as (working time, clock time), or (0, 0)."""
        return (value(role, job), given(role, job)) if job in facts.get(role, ()) else (0, 0)

    jobs = {
        job: Job(
            [[(number[m], time) for m, time in step.times.items()] for step in own],
            **{role: value(role, job) for role, column in facts.items() if job in column},
        )
        for job, own in steps.items()
    }
    jobs = dict(sorted(jobs.items(), key=lambda entry: entry[1].release))
    waits = sum(end - start for own in closures.values() for start, end in own)
    if not plant.options.is_first_reader:
        waits += sum(step.move + extra for step in every)
    _date_stock_orders(jobs, facts.get("due", jobs), name, waits)
    pauses = None
    if clock and clock.calendar and plant.options.elapsed != "working-time":
        pauses = pauses_of(clock, [(both("release", job), both("due", job)) for job in jobs])
    every = [step for job in jobs for step in steps[job]]
    site = Site(
        closures={machine: own for machine, own in closures.items() if own},
        families=[families.get(name_key(step.family), 0) for step in every if changeovers],
        changeovers=changeovers,
        moves=[step.move for step in every] if any(step.move for step in every) else [],
        transport=transport,
        running={
            number[m]: k for k, step in enumerate(every) if step.is_running for m in step.times
        },
        pauses=pauses,
    )
    return Shop(
        name=name,
        jobs=[*jobs.values()],
        job_names=[*jobs],
        operation_names=[[step.name for step in steps[job]] for job in jobs],
        machines=machines,
        has_due_dates="due" in facts,
        clock=clock,
        site=site,
        shifts=shifts,
        families=families,
        family_names=family_names,
        downtime=stops,
    )


def _family_names(steps: Sequence[Step], history: Shop | None) -> list[str]:
    """Lists the families by number, as they are first spelled. Family 0 is none."""
    names = {"": ""}
    for name in (*(step.family for step in steps), *(history.family_names if history else ())):
        names.setdefault(name_key(name), name)
    return [*names.values()]


def _date_stock_orders(
    jobs: dict[str, Job], dated: Collection[str], source: str, waits: float
) -> None:
    """Gives each order without a due date one so far off that it is never late."""
    if undated := [name for name in jobs if name not in dated]:
        work = sum(max(t for _, t in step) for job in jobs.values() for step in job.operations)
        work += waits
        latest = max(job.release for job in jobs.values()) + work
        due = min(max(latest, *(job.due for job in jobs.values())) + work, MAX_TIME)
        jobs |= {name: jobs[name]._replace(due=due) for name in undated}
        named = first_few([*map(repr, undated)], 1)
        warn(f"{source}: no due date for {named}; such an order is never late")
