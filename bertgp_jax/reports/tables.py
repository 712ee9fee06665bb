"""Tables as aligned text, Markdown and LaTeX."""

from collections.abc import Callable, Sequence

from bertgp_jax.reports.latex import latex_text


class Best(str):
    """A cell that is set in bold."""


def result_text(value: float) -> str:
    """Writes a result with two decimals, or three digits if it is below 1."""
    return f"{value:.3g}" if 0 < abs(value) < 1 else f"{value:,.2f}"


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """Writes a table as plain text, aligning the first column left and the others right."""
    return "\n".join("  ".join(cells).rstrip() for cells in _padded(rows))


def markdown_text(text: str) -> str:
    """Text that Markdown will not read as markup."""
    escapes = {character: f"\\{character}" for character in "\\|*[`"}
    return text.translate(str.maketrans(escapes | {"<": "&lt;", "&": "&amp;", "\n": " "}))


def markdown(rows: Sequence[Sequence[str]]) -> str:
    """A Markdown table whose first row is the header. The cells stay text."""
    header, *body = _padded([[_cell(x, markdown_text, "**{}**") for x in row] for row in rows])
    rule = ["-" * len(header[0]), *("-" * (len(cell) - 1) + ":" for cell in header[1:])]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, rule, *body))


def _cell(text: str, escaped: Callable[[str], str], bold: str) -> str:
    return bold.format(escaped(text)) if isinstance(text, Best) else escaped(text)


def _padded(rows: Sequence[Sequence[str]]) -> list[list[str]]:
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    return [[row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in rows]


def latex(rows: Sequence[Sequence[str]], head: int = 1) -> str:
    """A `tabular` for booktabs, whose first `head` rows are the header. The cells stay text."""
    lines = [
        " & ".join(_cell(x, latex_text, r"\textbf{{{}}}") for x in row) + r" \\" for row in rows
    ]
    begin = rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}"
    parts = begin, r"\toprule", *lines[:head], r"\midrule", *lines[head:], r"\bottomrule"
    return "\n".join([*parts, r"\end{tabular}"])
