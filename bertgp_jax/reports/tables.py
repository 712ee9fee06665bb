"""Tables as aligned text."""

from collections.abc import Sequence


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """The first column to the left and the others to the right."""
    return "\n".join("  ".join(cells).rstrip() for cells in _padded(rows))


def markdown(rows: Sequence[Sequence[str]]) -> str:
    """A Markdown table whose first row is the header. The cells stay text."""
    escapes = str.maketrans({"|": r"\|", "<": "&lt;", "*": r"\*", "[": r"\[", "\n": " "})
    header, *body = _padded([[cell.translate(escapes) for cell in row] for row in rows])
    rule = ["-" * len(header[0]), *("-" * (len(cell) - 1) + ":" for cell in header[1:])]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, rule, *body))


def _padded(rows: Sequence[Sequence[str]]) -> list[list[str]]:
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    return [[row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in rows]
