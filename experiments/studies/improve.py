"""The planner's local search beside CP-SAT and learned dispatchers; see docs/floor.md.

The input is the shops' files, such as Mk01.fjs and an order book. `--learned` takes a CSV file with
the columns instance, method and makespan. It needs `pip install pyjobshop`. Each tool has ten
seconds on all cores for each file, in turns; compiling and building the model are not timed.
"""

import csv

import numpy as np

import bertgp_jax
from bertgp_jax.backend import machine
from bertgp_jax.domains.jobshop.formats.shop import Shop
from experiments.studies.brandimarte import BEST_KNOWN
from experiments.studies.common.markdown import joined
from experiments.studies.common.options import Options

FILE = "improve.csv"
PARTS = ("all",)
COLUMNS = ("named pair", "improved", "CP-SAT")


def _cp_sat(shop: Shop, seconds: float) -> float:
    """Returns the objective that CP-SAT reaches. It takes whole numbers, so a book is in tenths."""
    import pyjobshop

    model, scale = pyjobshop.Model(), 10 if shop.has_due_dates else 1
    machines, overdue = [model.add_machine() for _ in shop.machines], 0.0
    for job in shop.jobs:
        release, due = (round(scale * max(x, 0)) for x in (job.release, job.due))
        own, overdue = model.add_job(release_date=release, due_date=due), overdue - min(job.due, 0)
        tasks = [model.add_task(own) for _ in job.operations]
        for k, (task, step) in enumerate(zip(tasks, job.operations, strict=True)):
            for number, time in step:
                model.add_mode(task, machines[number], round(scale * time))
            if k:
                model.add_end_before_start(tasks[k - 1], task)
    model.set_objective(**{f"weight_{'total_tardiness' if scale > 1 else 'makespan'}": 1})
    result = model.solve(time_limit=seconds, display=False, num_workers=len(machine.affinity()))
    return result.objective / scale + overdue


def run(part: str, options: Options) -> None:
    """Schedules each file with both tools, and records the objectives."""
    if not options.data:
        raise bertgp_jax.InputError("this study needs the files of some shops; see --help")
    seconds, rows = 1 if options.tiny else 10, []
    for file in options.data[:1] if options.tiny else options.data:
        plan = bertgp_jax.schedule(file, improve=seconds, weigh="never")  # as CP-SAT counts
        found = plan.dispatched, plan.objectives[plan.objective], _cp_sat(plan.shop, seconds)
        rows.append({"instance": file.stem, **dict(zip(COLUMNS, found, strict=True))})
    options.results.replace(FILE, rows)


def table(options: Options) -> str:
    """Gives each method's objectives, and its mean gap to Brandimarte's best known makespans."""
    rows = options.results.rows(FILE)
    if not rows:
        return ""
    found = {name: {x["instance"].lower(): float(x[name]) for x in rows} for name in COLUMNS}
    names = [*found["improved"]]
    if options.learned:
        for row in csv.DictReader(options.learned.read_text("utf-8").splitlines()):
            if row["instance"] in names:
                found.setdefault(row["method"], {})[row["instance"]] = float(row["makespan"])
    best = {name.lower(): makespan for name, makespan in BEST_KNOWN.items()}
    lines = [["", *names, "above the best known"]]
    for method, own in found.items():
        gap = np.mean([own[name] / best[name] - 1 for name in own if name in best])
        lines.append([method, *(f"{own.get(name, np.nan):.0f}" for name in names), f"{gap:.1%}"])
    return joined([lines])
