"""Turns a sweep's folder into tables and plots."""

import dataclasses
from pathlib import Path
from typing import Any

from bertgp_jax.errors import InputError, unknown, warn
from bertgp_jax.io.files import csv_text
from bertgp_jax.io.locks import locked
from bertgp_jax.io.outputs import write_atomically
from bertgp_jax.reports import comparison, tables
from bertgp_jax.reports.curves import plot_curves
from bertgp_jax.reports.statistics import Ranking
from bertgp_jax.runs import folder
from bertgp_jax.runs.result import Result
from bertgp_jax.sweeps import store
from bertgp_jax.sweeps.store import Entry

_PLOTS = {"generation": "curves_generations.png", "seconds": "curves_seconds.png"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Report:
    """What `report` wrote to `folder`; `runs` and `summary` are its CSV files' rows."""

    folder: Path
    reference: str
    runs: list[dict[str, Any]] = dataclasses.field(repr=False)
    summary: list[dict[str, Any]] = dataclasses.field(repr=False)
    rankings: dict[str, Ranking]
    missing: list[Entry]

    @property
    def table(self) -> comparison.Table:
        return comparison.main_table(self.summary, self.rankings.get("problems"))

    @property
    def legend(self) -> str:
        return (
            f"Mean (sd) of the test objective. (+) {self.reference} is significantly better, "
            "(−) worse, (≈) neither, by Wilcoxon's rank-sum test at 0.05."
        )

    @property
    def caveat(self) -> str:
        """A sentence about the missing runs, or nothing."""
        total = len(self.missing) + len(self.runs)
        gap = f"{len(self.missing)} of {total} runs are missing or unfinished, and are left out."
        return gap if self.missing else ""


def report(workdir: str | Path, *, reference: str | None = None) -> Report:
    """Writes the tables and plots of a sweep, finished or not, to its folder `report`.

    Args:
        workdir: The sweep's folder.
        reference: The method that the others are compared with; the last by default.
    """
    path = Path(workdir)
    runs, points, missing = _collect(path)
    if not runs:
        raise InputError(f"{path}: none of its {len(missing)} runs has finished yet")
    methods = comparison.distinct(runs, "method")
    reference = methods[-1] if reference is None else reference
    if reference not in methods:
        raise unknown("method with finished runs", reference, methods)
    summary = comparison.summarise(runs, reference)
    result = Report(
        folder=path / "report",
        reference=reference,
        runs=runs,
        summary=summary,
        rankings=comparison.rankings(runs, summary),
        missing=missing,
    )

    made_of = dict.fromkeys((run["method"], run["made_of"]) for run in runs if run["made_of"])
    sections = {
        "Results": result.table,
        "Tests against the reference": comparison.significance_table(summary),
        "Friedman's test and mean ranks": _ranks_table(methods, result.rankings),
        "Rule sizes and costs": comparison.costs_table(summary),
        "What ran": [["method", "made of"], *map(list, made_of)],
        "Missing runs": _missing_table(missing),
    }
    sections = {title: table for title, table in sections.items() if len(table) > 1}
    latex = [f"% {title}\n{tables.latex(table)}\n" for title, table in sections.items()]
    files: dict[str, str | bytes] = {
        "report.md": _markdown(result, sections, bool(points)),
        "tables.tex": "\n".join([f"% {result.caveat}"] * bool(missing) + latex),
        "runs.csv": csv_text(runs),
        "summary.csv": csv_text(summary),
        "ranks.csv": csv_text(
            {"blocks": name, "count": r.blocks, "method": m, "mean_rank": rank, "friedman_p": r.p}
            for name, r in result.rankings.items()
            for m, rank in zip(methods, r.mean_ranks, strict=True)
        ),
    }
    if points:
        files["curves.csv"] = csv_text(points)
        files |= {name: plot_curves(points, against) for against, name in _PLOTS.items()}
    with locked(result.folder):
        for name, content in files.items():
            write_atomically(result.folder / name, content)
    return result


def _collect(workdir: Path) -> tuple[list[dict[str, Any]], list[dict[str, Any]], list[Entry]]:
    """A row for each finished run, a row for each point of its curve, and the other runs."""
    finished, runs, points, missing = [], [], [], []
    for entry in store.read_manifest(workdir):
        path = workdir / entry.path
        try:
            result, curve = Result.load(path), store.read_curve(path)
            config = folder.settings_of(folder.Record.load(path).config)
            config["seed"] = None
            whole = result.completes(config["generations"])
        except InputError as error:
            whole = False
            if (path / folder.RESULT).exists():
                warn(str(error))
        if whole:
            finished.append((entry, result, curve, config))
        else:
            missing.append(entry)
    unlike = _unlike_keys([(entry, config) for entry, _, _, config in finished])
    for entry, result, curve, config in finished:
        own = "".join(f" {key}={config.get(key)}" for key in unlike[entry.method, entry.problem])
        who = {"method": entry.method + own, "problem": entry.problem, "seed": entry.seed}
        who["objective"] = result.objective
        costs = ("test_objective", "nodes", "simulations", "seconds", "compile_seconds")
        ran = {"made_of": " + ".join(result.methods)}
        runs.append(who | {name: getattr(result, name) for name in costs} | result.rules | ran)
        points += [
            who
            | {"generation": g, "seconds": result.history[g]["seconds"], "test_objective": value}
            for g, value in curve.items()
            if 0 <= g < len(result.history)
        ]
    return runs, points, missing


def _unlike_keys(runs: list[tuple[Entry, dict[str, Any]]]) -> dict[tuple[str, str], list[str]]:
    """For each cell, the keys in which its runs differ. No mean is taken over such runs."""
    cells: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for entry, config in runs:
        cells.setdefault((entry.method, entry.problem), []).append(config)
    unlike = {}
    for (method, problem), (first, *others) in cells.items():
        keys = [key for key in first if any(other.get(key) != first[key] for other in others)]
        if keys:
            warn(f"the runs of {method} on {problem} differ in {', '.join(keys)}: they stand apart")
        unlike[method, problem] = keys
    return unlike


def _ranks_table(methods: list[str], rankings: dict[str, Ranking]) -> comparison.Table:
    return [["ranked within", *methods, "p"]] + [
        [
            f"{ranking.blocks} {name}",
            *map(comparison.number, ranking.mean_ranks),
            "needs 3 methods and 2 blocks" if ranking.p is None else f"{ranking.p:.2g}",
        ]
        for name, ranking in rankings.items()
    ]


def _missing_table(missing: list[Entry]) -> comparison.Table:
    seeds: dict[tuple[str, str], list[str]] = {}
    for entry in missing:
        seeds.setdefault((entry.method, entry.problem), []).append(str(entry.seed))
    return [["method", "problem", "seeds"], *([*cell, " ".join(s)] for cell, s in seeds.items())]


def _markdown(result: Report, sections: dict[str, comparison.Table], curves: bool) -> str:
    notes = {
        "Results": tables.markdown_text(result.legend),
        "Tests against the reference": "Holm's adjustment spans this whole table. A12 is the "
        "chance that a run of the reference beats a run of the method.",
        "Rule sizes and costs": "Nodes are those of all the rules. Seconds include the test, but "
        "not compiling.",
    }
    parts = ["# Sweep report", f"**{result.caveat}**" * bool(result.missing)]
    for title, table in sections.items():
        parts += [f"## {title}", notes.get(title, ""), tables.markdown(table)]
    if curves:
        parts += ["## Convergence on the test set", "Means, with 95% confidence bands."]
        parts += [f"![Against {against}]({name})" for against, name in _PLOTS.items()]
    return "\n\n".join(filter(None, parts)) + "\n"
