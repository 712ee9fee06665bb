"""Puts a shop together from its jobs' steps and its floor, in working time."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from bertgp_jax.domains.jobshop.floor import Site, merged
from bertgp_jax.domains.jobshop.formats.calendar import ALWAYS, Clock
from bertgp_jax.domains.jobshop.formats.plant import Plant
from bertgp_jax.domains.jobshop.formats.progress import Step
from bertgp_jax.domains.jobshop.formats.shop import Shop
from bertgp_jax.domains.jobshop.formats.working_time import working_time
from bertgp_jax.domains.jobshop.instance import MAX_TIME, Job
from bertgp_jax.errors import InputError, warn
from bertgp_jax.io.cells import likeness, natural_order
from bertgp_jax.io.durations import UNITS


def assembled(
    name: str,
    steps: Mapping[str, Sequence[Step]],
    facts: Mapping[str, Mapping[str, float]],
    clock: Clock | None,
    plant: Plant,
    doubt: Callable[[str], Any],
    history: Shop | None = None,
) -> Shop:
    """`facts` are each job's release, due date and weight, where it has them, in elapsed time."""
    every = [step for own in steps.values() for step in own]
    used = {machine for step in every for machine in step.times}
    spelled = {*map(likeness, used)}
    idle = (x for x in (history.machines if history else ()) if likeness(x) not in spelled)
    machines = sorted({*used, *idle}, key=natural_order)
    number = {machine: k for k, machine in enumerate(machines)}
    kinds = dict.fromkeys(likeness(step.family) for step in every if step.family)
    kinds |= dict.fromkeys(history.families if history else ())
    families = {family: k for k, family in enumerate(kinds, start=1)}
    changeovers, transport = plant.changeovers(machines, families), plant.transport(machines)
    downtime, shifts = plant.downtime(machines, clock), _shifts(plant, machines, clock, doubt)

    extra = max(changeovers.values(), default=0) + max(transport.values(), default=0)
    work = sum(max(step.times.values()) + step.move + extra for step in every)
    closures: Any = {m: [*map(tuple, merged(own).tolist())] for m, own in downtime.items()}
    if clock and (shifts or downtime):
        moments = [x for role in ("release", "due") for x in facts.get(role, {}).values()]
        shifts = shifts or [ALWAYS] * len(machines)
        clock, closures = working_time(clock, shifts, downtime, [0.0, *moments], work)

    def value(role: str, job: str) -> float:
        given = 0.0 if role == "release" and steps[job][0].is_running else facts[role][job]
        if role == "weight" or not (clock and clock.calendar):
            return given
        return clock.worked(round(given * UNITS[clock.unit], 3))

    jobs = {
        job: Job(
            [[(number[m], time) for m, time in step.times.items()] for step in own],
            **{role: value(role, job) for role, column in facts.items() if job in column},
        )
        for job, own in steps.items()
    }
    jobs = dict(sorted(jobs.items(), key=lambda entry: entry[1].release))
    _date_stock_orders(jobs, facts.get("due", jobs), name, closures)
    every = [step for job in jobs for step in steps[job]]
    site = Site(
        closures={machine: own for machine, own in closures.items() if own},
        families=[families.get(likeness(step.family), 0) for step in every if changeovers],
        changeovers=changeovers,
        moves=[step.move for step in every] * any(step.move for step in every),
        transport=transport,
        running={
            number[m]: k for k, step in enumerate(every) if step.is_running for m in step.times
        },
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
    )


def _shifts(
    plant: Plant, machines: Sequence[str], clock: Clock | None, doubt: Callable[[str], Any]
) -> list[Any]:
    """Each machine's; none at all if the shop has none."""
    if not plant.shifts:
        return []
    if clock is None:
        raise InputError("shifts need dates: give --start, such as '2026-03-02 06:00', and --unit")
    if None not in plant.shifts and (strangers := [x for x in machines if x not in plant.speeds]):
        source = plant.columns["machines"].table.source
        doubt(f"{source} lacks {', '.join(strangers):.200}; add them, or give them --shifts")
    usual = plant.shifts.get(None, ALWAYS)
    return [tuple(sorted({*plant.shifts.get(machine, usual)})) for machine in machines]


def _date_stock_orders(
    jobs: dict[str, Job], dated: Collection[str], source: str, closures: Any
) -> None:
    """An order without a due date is due when all work would be done on one machine: never late."""
    if undated := [name for name in jobs if name not in dated]:
        work = sum(max(t for _, t in step) for job in jobs.values() for step in job.operations)
        work += sum(end - start for own in closures.values() for start, end in own)
        latest = max(job.release for job in jobs.values()) + work
        due = min(max(latest, *(job.due for job in jobs.values())) + work, MAX_TIME)
        jobs |= {name: jobs[name]._replace(due=due) for name in undated}
        named = repr(undated[0]) + f" and {len(undated) - 1:,} more" * (len(undated) > 1)
        warn(f"{source}: no due date for {named}; such an order is never late")
