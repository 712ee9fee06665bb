"""Lays the studies' results out as Markdown tables."""

import math
from collections.abc import Iterable, Sequence

from bertgp_jax.reports import comparison
from bertgp_jax.reports.tables import markdown


def joined(tables: Iterable[comparison.Table]) -> str:
    """Formats the tables one below the other, and leaves out any that has only its header."""
    return "\n\n".join(markdown(table) for table in tables if len(table) > 1)


def changes_table(summary: Sequence[comparison.Row]) -> comparison.Table:
    """Tabulates each mean's change against the reference's, with that change's standard error."""
    cells = {(row["method"], row["problem"]): row for row in summary}

    def change(row: comparison.Row) -> str:
        base = cells[row["reference"], row["problem"]]
        error = math.hypot(*(each["sd"] / math.sqrt(each["runs"]) for each in (row, base)))
        share = row["mean"] / base["mean"] - 1
        return f"{share:+.1%} ± {100 * error / base['mean']:.1f} {row['mark']}"

    methods = comparison.distinct([row for row in summary if "reference" in row], "method")
    problems = comparison.distinct(summary, "problem")
    rows = [[method, *(change(cells[method, p]) for p in problems)] for method in methods]
    return [["method", *problems], *rows]
