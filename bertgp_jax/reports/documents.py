"""A report's sections and figures, as Markdown and as LaTeX."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from bertgp_jax.io.pages import render
from bertgp_jax.reports import tables
from bertgp_jax.reports.grids import Block, Section


class Picture(NamedTuple):
    """A figure's files by suffix, with their common name."""

    name: str
    caption: str
    files: Mapping[str, bytes]


def files(
    name: str,
    title: str,
    notes: Sequence[str],
    sections: Sequence[Section],
    pictures: Sequence[Picture],
) -> dict[str, str | bytes]:
    """A report's files by name: Markdown, LaTeX and the figures.

    `tables.tex` has the bare tables, for a paper, and `<name>.tex` is a whole document.
    """
    values: dict[str, Any] = {"title": title, "notes": [*filter(None, notes)], "pictures": pictures}
    values |= {"sections": [section for section in sections if section.blocks]}
    values |= {"tables": tables, "markdown": _markdown}
    names = {f"{name}.md": "report.md", f"{name}.tex": "report.tex", "tables.tex": "tables.tex"}
    made: dict[str, str | bytes] = {
        file: render(f"reports/templates/{template}", **values) for file, template in names.items()
    }
    return made | {f"{x.name}.{kind}": data for x in pictures for kind, data in x.files.items()}


def _markdown(block: Block) -> str:
    """Writes a block as a Markdown table, joining the lines of its header into one."""
    header = [", ".join(filter(None, x)) for x in zip(*block.rows[: block.head], strict=True)]
    return tables.markdown([header, *block.rows[block.head :]])
