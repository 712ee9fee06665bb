"""The tables of a sweep's report."""

from collections.abc import Mapping, Sequence

from bertgp_jax.reports import comparison, grids
from bertgp_jax.reports.comparison import Row, number
from bertgp_jax.reports.grids import Block, Headings, Section
from bertgp_jax.reports.statistics import Ranking

_MEASURES = (
    ("hypervolume", -1, "Hypervolume", "Of each run's front on the test set; higher is better."),
    ("igd", 1, "Inverted generational distance", "From the points that lead among all runs."),
    ("nodes", 1, "Rule sizes", "The nodes of all of a run's rules."),
    ("training_seconds", 1, "Training times", "Seconds to the last generation, without compiling."),
)


def legend(reference: str) -> str:
    """The note that explains the main table's cells and marks."""
    return (
        f"Mean (sd) of the test objective. (+) {reference} is significantly better, "
        "(−) worse, (≈) neither, by Wilcoxon's rank-sum test at 0.05."
    )


def sections(
    runs: Sequence[Row],
    summary: Sequence[Row],
    rankings: Mapping[str, Ranking],
    reference: str,
    methods: Headings,
    problems: Headings,
) -> list[Section]:
    """The tables of a sweep's report, beginning with the main table of results."""

    def by_cell(rows: Sequence[Row]) -> dict[tuple[str, str], Row]:
        return {(row["method"], row["problem"]): row for row in rows}

    def of_means(rows: Sequence[Row], sign: int, ranking: Ranking | None = None) -> list[Block]:
        totals = {"W/D/L": comparison.records(rows)} if comparison.records(rows) else {}
        if ranking:
            totals["rank"] = dict(zip(ran, map(number, ranking.mean_ranks), strict=True))
        return grids.blocks("method", methods, problems, grids.means(by_cell(rows), sign), totals)

    def of_each(text: str, needs: str) -> list[Block]:
        cells = {cell: text.format(**row) for cell, row in by_cell(summary).items() if needs in row}
        return grids.blocks("method", methods, problems, cells)

    ran, name = comparison.distinct(runs, "method"), ", ".join(methods[reference])
    note = legend(name)
    if len(methods) > 1:
        note += f" W/D/L counts those wins, draws and losses of {name}."
    if any(not row["runs"] for row in summary):
        note += " A given rule has one value, and the signed-rank test."
    made = [Section("Results", note, of_means(summary, 1, rankings.get("problems")))]
    note = f"A12: the chance that a run of {name} beats a run of the method, or the rule."
    made.append(Section("Effect sizes", note, of_each("{a12:.2f}", "p")))
    note = "p, then p after Holm's adjustment, which spans this whole table."
    made.append(Section("Tests", note, of_each("{p:.2g}, {holm_p:.2g} ({holm_mark})", "p")))
    note = "Mean ranks within each block. The test needs three methods and two blocks."
    made.append(Section("Friedman's test", note, _ranks(rankings, {x: methods[x] for x in ran})))
    for column, sign, title, note in _MEASURES:
        if own := [run for run in runs if column in run]:
            rows = comparison.summarise(own, reference, column, sign)
            made.append(Section(title, note, of_means(rows, sign)))
    note = "The finished runs, and the mean simulations of one."
    return [*made, Section("Budgets", note, of_each("{runs} × {simulations:,.0f}", "simulations"))]


def _ranks(rankings: Mapping[str, Ranking], methods: Headings) -> list[Block]:
    columns = {name: [f"{ranking.blocks} {name}"] for name, ranking in rankings.items()}
    cells, last = dict[tuple[str, str], str](), "\n"  # a label that no method has
    for name, (ranks, _, p) in rankings.items():
        cells |= {(method, name): number(x) for method, x in zip(methods, ranks, strict=True)}
        cells[last, name] = "n/a" if p is None else f"{p:.2g}"
    return grids.blocks("method", {**methods, last: ["p"]}, columns, cells)
