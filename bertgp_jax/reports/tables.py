"""Tables as aligned text, Markdown and LaTeX."""

import itertools
from collections.abc import Callable, Sequence

from bertgp_jax.reports.latex import latex_text


class Best(str):
    """A cell that is set in bold."""


def result_text(value: float) -> str:
    """Writes a result with two decimals, or three digits if it is below 1."""
    return f"{value:.3g}" if 0 < abs(value) < 1 else f"{value:,.2f}"


def aligned(rows: Sequence[Sequence[str]], head: int = 1) -> str:
    """Writes a table as plain text, aligning the first column left and the others right.

    In a header of several lines, a heading that columns share stands once, above them all.
    """
    lines = [list(cells) for cells in _padded(rows)]
    for number in range(head - 1):
        cells, lines[number] = lines[number], []
        for first, count in _groups(rows, number):
            text, width = rows[number][first], len("  ".join(cells[first : first + count]))
            spanned = f" {text} ".center(width, "-") if text else " " * width
            lines[number].append(spanned if count > 1 else cells[first])
    return "\n".join("  ".join(cells).rstrip() for cells in lines)


def _groups(rows: Sequence[Sequence[str]], line: int) -> list[tuple[int, int]]:
    """The first column and the count of each run of columns whose headings agree to this line."""
    headings = [*zip(*rows[: line + 1], strict=True)]
    runs = itertools.groupby(range(1, len(headings)), key=headings.__getitem__)
    return [(0, 1), *((own[0], len(own)) for own in (list(run) for _, run in runs))]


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
    for number in range(head - 1):
        cells, rules = [], ""
        for first, count in _groups(rows, number):
            text = latex_text(rows[number][first])
            cells.append(rf"\multicolumn{{{count}}}{{c}}{{{text}}}" if count > 1 else text)
            if count > 1 and text:
                rules += rf" \cmidrule(lr){{{first + 1}-{first + count}}}"
        lines[number] = " & ".join(cells) + r" \\" + rules
    begin = rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}"
    parts = begin, r"\toprule", *lines[:head], r"\midrule", *lines[head:], r"\bottomrule"
    return "\n".join([*parts, r"\end{tabular}"])
