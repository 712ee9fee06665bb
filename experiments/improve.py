"""`schedule --improve` beside PyJobShop and the learned dispatchers; see docs/floor.md.

    python -m experiments.improve MK01.fjs ... BOOK.csv --learned=fjsp-makespans.csv

It needs `pip install pyjobshop`. Each tool has ten seconds on all cores for each file, in turns;
compiling and building the model are off the clock. It writes results/improve.csv.
"""

import argparse
import csv
from pathlib import Path
from typing import Any

import numpy as np
import pyjobshop

import bertgp_jax
from bertgp_jax.backend import machine
from bertgp_jax.domains.jobshop.formats.shop import Shop
from bertgp_jax.io.files import csv_text
from bertgp_jax.io.outputs import write_atomically
from bertgp_jax.reports.tables import markdown
from experiments.brandimarte import BEST_KNOWN
from experiments.parts import RESULTS

SECONDS = 10


def cp_sat(shop: Shop) -> float:
    """It takes whole numbers, so a book's times are in tenths."""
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
    result = model.solve(time_limit=SECONDS, display=False, num_workers=len(machine.affinity()))
    return result.objective / scale + overdue


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--learned", type=Path, help="a table of instance, method and makespan")
    arguments, rows = parser.parse_args(), list[dict[str, Any]]()
    for file in arguments.files:
        plan = bertgp_jax.schedule(file, improve=SECONDS, weigh="never")  # as CP-SAT counts
        row = {"instance": file.stem, "named pair": plan.dispatched}
        rows.append(
            row | {"improved": plan.objectives[plan.objective], "CP-SAT": cp_sat(plan.shop)}
        )
    write_atomically(RESULTS / "improve.csv", csv_text(rows))
    table = {name: {x["instance"].lower(): x[name] for x in rows} for name in [*rows[0]][1:]}
    for x in (
        csv.DictReader(arguments.learned.read_text().splitlines()) if arguments.learned else ()
    ):
        if x["instance"] in table["improved"]:
            table.setdefault(x["method"], {})[x["instance"]] = float(x["makespan"])
    best, names = {f"mk{k:02}": x for k, x in enumerate(BEST_KNOWN, 1)}, [*table["improved"]]
    shown = [["", *names, "above the best known"]]
    for method, own in table.items():
        gap = np.mean([own[name] / best[name] - 1 for name in own if name in best])
        shown.append([method, *(f"{own.get(name, np.nan):.0f}" for name in names), f"{gap:.1%}"])
    print(markdown(shown))


if __name__ == "__main__":
    main()
