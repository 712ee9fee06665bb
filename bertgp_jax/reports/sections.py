"""The tables of a sweep's report."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bertgp_jax.reports import comparison, grids
from bertgp_jax.reports.comparison import Row, number
from bertgp_jax.reports.grids import Block, Headings, Section
from bertgp_jax.reports.statistics import TOO_FEW, Ranking

_MEASURES = (
    ("hypervolume", -1, "Hypervolume", "Of each run's front on the test set; higher is better."),
    ("igd", 1, "Inverted generational distance", "From the points that lead among all runs."),
    ("nodes", 1, "Rule sizes", "The nodes of all of a run's rules."),
    ("training_seconds", 1, "Training times", "Seconds to the last generation, without compiling."),
)


_BEST, _ITS_NAME = "\nbest", "\nname"  # labels that no method has


class Rules(NamedTuple):
    """A report's fixed rules: their rows of a summary, and each problem's best hand-made one."""

    rows: Sequence[Row]
    best: Mapping[str, str]


def legend(reference: str) -> str:
    """The note that explains the main table's cells and marks."""
    return (
        f"Mean (sd) of the test objective. (+) {reference} is significantly better, "
        "(−) worse, (≈) neither, by Wilcoxon's rank-sum test at 0.05."
    )


def sections(
    runs: Sequence[Row],
    summary: Sequence[Row],
    rules: Rules,
    rankings: Mapping[str, Ranking],
    reference: str,
    methods: Headings,
    problems: Headings,
) -> list[Section]:
    """The tables of a sweep's report, beginning with the main table and the rules'."""

    def of_means(rows: Sequence[Row], sign: int, corner: str = "method") -> list[Block]:
        cells = grids.means(_by_cell(rows), sign)
        return grids.blocks(corner, methods, problems, cells, _records(rows))

    def of_each(text: str, needs: str) -> list[Block]:
        cells = {
            cell: text.format(**row) for cell, row in _by_cell(summary).items() if needs in row
        }
        return grids.blocks("method", methods, problems, cells)

    ran, name = comparison.distinct(runs, "method"), ", ".join(methods[reference])
    ranking = rankings.get("problems")
    ranks = dict(zip(ran, map(number, ranking.mean_ranks), strict=True)) if ranking else {}
    made = [_main_table(summary, rules, ranks, name, methods, problems)]
    note = f"The test objective of each given and each named rule, with its mark against {name}."
    made.append(Section("Rules", note, of_means(rules.rows, 1, "rule")))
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


def _main_table(
    summary: Sequence[Row],
    rules: Rules,
    ranks: Mapping[str, str],
    reference: str,
    methods: Headings,
    problems: Headings,
) -> Section:
    """The methods' results, and below them each problem's best hand-made rule with its name."""
    best = [row for row in rules.rows if rules.best.get(row["problem"]) == row["method"]]
    rows = [row for row in summary if row["runs"]] + [{**row, "method": _BEST} for row in best]
    cells, totals = (
        grids.means(_by_cell(rows)),
        _records(rows) | ({"rank": {**ranks}} if ranks else {}),
    )
    cells |= {(_ITS_NAME, x): ", ".join(methods[label]) for x, label in rules.best.items()}
    headings = {**methods, _BEST: ["best hand-made rule"], _ITS_NAME: ["its name"]}
    note = legend(reference)
    if "W/D/L" in totals:
        note += f" W/D/L counts those wins, draws and losses of {reference}."
    if best:
        note += " A rule has one value, and the signed-rank test."
    if any(row.get("mark") == TOO_FEW for row in rows):
        note += " To reach 0.05, a test needs 4 seeds of each method, or 6 against a rule."
    return Section("Results", note, grids.blocks("method", headings, problems, cells, totals))


def _by_cell(rows: Sequence[Row]) -> dict[tuple[str, str], Row]:
    return {(row["method"], row["problem"]): row for row in rows}


def _records(rows: Sequence[Row]) -> dict[str, dict[str, str]]:
    """The column of wins, draws and losses, if there are any."""
    return {"W/D/L": records} if (records := comparison.records(rows)) else {}


def _ranks(rankings: Mapping[str, Ranking], methods: Headings) -> list[Block]:
    columns = {name: [f"{ranking.blocks} {name}"] for name, ranking in rankings.items()}
    cells, last = dict[tuple[str, str], str](), "\n"  # a label that no method has
    for name, (ranks, _, p) in rankings.items():
        cells |= {(method, name): number(x) for method, x in zip(methods, ranks, strict=True)}
        cells[last, name] = "n/a" if p is None else f"{p:.2g}"
    return grids.blocks("method", {**methods, last: ["p"]}, columns, cells)
