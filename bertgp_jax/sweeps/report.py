"""Turns a sweep's folder into tables and figures."""

import dataclasses
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bertgp_jax.errors import InputError, unknown, warn
from bertgp_jax.io.files import csv_text
from bertgp_jax.io.locks import locked
from bertgp_jax.io.outputs import write_together
from bertgp_jax.reports import comparison, documents, panels, sections
from bertgp_jax.reports.figures import Figures
from bertgp_jax.reports.grids import Block, Section
from bertgp_jax.reports.statistics import Ranking
from bertgp_jax.sweeps import axes, measures, rivals, store
from bertgp_jax.sweeps.finished import Finished, problems_of, read_sweep, regrouped
from bertgp_jax.sweeps.plan import Sweep
from bertgp_jax.sweeps.store import Entry
from bertgp_jax.sweeps.testing import Tester

_CURVES = r"(curves|sizes|metric_\w+)_(generations|simulations|seconds)"
_FIGURE = re.compile(rf"({_CURVES}|boxes|fronts|terminals)(_\d+)?\.(pdf|svg|png)")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Report:
    """The report that `report` wrote to `folder`. `runs` and `summary` are its CSV files' rows."""

    folder: Path
    reference: str
    runs: list[dict[str, Any]] = dataclasses.field(repr=False)
    summary: list[dict[str, Any]] = dataclasses.field(repr=False)
    rankings: dict[str, Ranking]
    missing: list[Entry]
    text: str = dataclasses.field(default="", repr=False)  # the main table, for a terminal

    @property
    def caveat(self) -> str:
        """A sentence about the missing runs, or nothing."""
        total = len(self.missing) + len(self.runs)
        gap = f"{len(self.missing)} of {total} runs are missing or unfinished, and are left out."
        return gap if self.missing else ""


def report(
    workdir: str | Path,
    *,
    reference: str | None = None,
    methods: Sequence[str] = (),
    scenarios: Sequence[str] = (),
    names: Mapping[str, str] | None = None,
    rules: rivals.Given | None = None,
    metrics: Sequence[str] = (),
    plugins: Sequence[Sweep | str] = (),
    figures: bool = True,
    width: float = panels.COLUMN,
) -> Report:
    """Writes the tables and figures of a sweep, finished or not, to its folder `report`.

    Args:
        workdir: The sweep's folder.
        reference: The method that the others are compared with; the last by default.
        methods: Axes, as config keys, whose values are to be compared as methods.
        scenarios: Axes whose values are to get columns of their own, as the task's settings do.
        names: New names for axes, values, methods or rules, such as `{"shop.utilisation": "U"}`.
        rules: Further rules by label: a name or a text for each role, or a rule file.
        metrics: Columns of the runs' metrics.csv to draw curves of, such as `encoder_loss`.
        plugins: The sweeps or config files with the runs' own task or scenario, to test `rules`.
        figures: Whether to draw the figures, which takes most of the time.
        width: The figures' width in inches.
    """
    if not 2 <= width <= 20:
        raise InputError(f"a figure's width must lie in 2..20 inches, not {width}")
    path, rules, names = Path(workdir), rules or {}, names or {}
    as_run, missing = read_sweep(path)
    finished, extras = regrouped(as_run, methods, scenarios), store.read_extras(path)
    rows, columns = {run.method: run.method_axes for run in finished}, problems_of(finished)
    if both := rows.keys() & {*rules, *extras.rules}:
        raise InputError(f"{min(both)!r} names both a method and a given rule")
    given = {label: {"method": label} for label in (*extras.rules, *rules)}
    axes.check_names(names, [rows, columns, given])
    names = {**extras.names, **names}
    headings = axes.headings(rows, names) | {x: (names.get(x, x),) for x in given}
    problems = axes.headings(columns, names)
    known = {", ".join(headings[label]): label for label in rows} | {x: x for x in rows}
    if reference is not None and reference not in known:
        raise unknown("method with finished runs", reference, known)
    reference = [*rows][-1] if reference is None else known[reference]

    named, own_metrics = rivals.named_rules(finished), measures.metric_rows(finished, metrics)
    tested = rivals.given_rules(Tester(path, plugins), as_run, finished, extras.rules, rules)
    runs = measures.run_rows(finished)
    summary = comparison.summarise(runs, reference, rules={x[:2]: x.value for x in tested})
    for row in summary:
        row["method_name"] = ", ".join(headings[row["method"]])
        row["problem_name"] = ", ".join(problems[row["problem"]])
    _warn_of_zeros(finished)
    rankings = comparison.rankings(runs, summary)
    every = [*tested, *(x for x in named if x.label not in headings)]
    of_rules = comparison.summarise(runs, reference, rules={x[:2]: x.value for x in every})
    of_rules, best = [row for row in of_rules if not row["runs"]], rivals.best_hand_made(every)
    fixed = sections.Rules(of_rules, {problem: x.label for problem, x in best.items()})
    headings |= {x.label: (x.label,) for x in every if x.label not in headings}
    parts = sections.sections(runs, summary, fixed, rankings, reference, headings, problems)
    parts += _provenance(runs, missing, headings)
    result = Report(
        folder=path / "report",
        reference=reference,
        runs=runs,
        summary=summary,
        rankings=rankings,
        missing=missing,
    )
    notes = [
        result.caveat,
        axes.in_words(rows, "All methods"),
        axes.in_words(columns, "Throughout"),
    ]

    tidy = {"runs": runs, "summary": summary, "curves": measures.curve_rows(finished)}
    tidy |= {"sizes": measures.size_rows(finished), "terminals": measures.terminal_rows(finished)}
    tidy["metrics"] = own_metrics
    tidy["rules"] = [
        {"rule": x.label, "problem": x.problem, "test_objective": x.value} for x in every
    ]
    drawing = Figures(headings, problems, width, {k: x.value for k, x in best.items()})
    pictures = _pictures(drawing, finished, tidy) if figures else []
    files = documents.files("report", "Sweep report", notes, parts, pictures)
    files |= {f"{name}.csv": csv_text(table) for name, table in tidy.items() if table}
    files["ranks.csv"] = csv_text(
        {"blocks": name, "count": r.blocks, "method": m, "mean_rank": rank, "friedman_p": r.p}
        for name, r in rankings.items()
        for m, rank in zip(rows, r.mean_ranks, strict=True)
    )
    with locked(result.folder):
        write_together({result.folder / name: content for name, content in files.items()})
        for name in filter(_FIGURE.fullmatch, os.listdir(result.folder) if figures else ()):
            if name not in files:  # of an earlier report with more pages
                (result.folder / name).unlink()
    of_given = parts[1].text if tested else ""
    text = "\n\n".join(filter(None, [parts[0].text, parts[0].note, of_given, *notes[::-1]]))
    return dataclasses.replace(result, text=text)


def _warn_of_zeros(runs: list[Finished]) -> None:
    results = {run.problem: run.result for run in runs}
    if easy := [name for name, result in results.items() if 0 in result.named_rules.values()]:
        warn(f"a named rule scores 0, so good rules cannot be told apart, on {'; '.join(easy)}")


def _pictures(
    figures: Figures, runs: list[Finished], tidy: Mapping[str, measures.Rows]
) -> list[documents.Picture]:
    fronts: dict[tuple[str, str], list[np.ndarray]] = {}
    names = {}
    for run, row in zip(runs, tidy["runs"], strict=True):
        if "hypervolume" in row:
            fronts.setdefault((run.method, run.problem), []).append(measures.front_of(run))
            names[run.problem] = measures.objectives_of(run)
    return [
        *figures.curves(tidy["curves"], "test_objective"),
        *figures.curves(tidy["sizes"], "nodes"),
        *figures.metrics(tidy["metrics"]),
        *figures.boxes(tidy["runs"]),
        *figures.fronts({cell: np.concatenate(own) for cell, own in fronts.items()}, names),
        *(figures.terminals(tidy["terminals"]) if tidy["terminals"] else ()),
    ]


def _provenance(
    runs: measures.Rows, missing: list[Entry], headings: Mapping[str, axes.Heading]
) -> list[Section]:
    """Returns the sections on what each method was made of, and on which runs are missing."""
    made_of = dict.fromkeys((", ".join(headings[x["method"]]), x["made_of"]) for x in runs)
    seeds: dict[tuple[str, str], list[str]] = {}
    for entry in missing:
        seeds.setdefault((entry.method, entry.problem), []).append(str(entry.seed))
    tables = {
        "What ran": [["method", "made of"], *(list(each) for each in made_of if each[1])],
        "Missing runs": [["method", "problem", "seeds"]]
        + [[*cell, " ".join(own)] for cell, own in seeds.items()],
    }
    return [Section(name, "", [Block(x)], False) for name, x in tables.items() if len(x) > 1]
