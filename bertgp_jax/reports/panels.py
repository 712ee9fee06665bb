"""Figures for a paper: a panel for each scenario, at a column's width, and legible in grey."""

import io
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from bertgp_jax.reports import plots
from bertgp_jax.reports.documents import Picture

COLUMN = 3.4
"""A column's width in inches, in a journal with two columns."""
_PANEL, _PAGE, _LETTER = 1.6, 8.0, 0.062
"""Inches: the least width of a panel, the most that panels take of a page, and a letter's width."""
_SETTINGS = {"font.size": 7, "axes.titlesize": 7, "figure.labelsize": 7, "lines.linewidth": 0.9}
_SETTINGS |= {"pdf.fonttype": 42, "axes.linewidth": 0.5, "lines.markersize": 3.2}
_COLOURS = ("#000000", "#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
"""Okabe and Ito's colours, which the colour-blind can tell apart."""
_DASHES, _MARKERS = ("-", "--", ":", "-.", (0, (5, 1, 1, 1, 1, 1))), "os^DvP<X>*hp"


def style(number: int) -> dict[str, Any]:
    """A method's colour, dashes and marker. No two of the first sixty share the last two."""
    colour, dashes, marker = (x[number % len(x)] for x in (_COLOURS, _DASHES, _MARKERS))
    return {"color": colour, "linestyle": dashes, "marker": marker, "markerfacecolor": "white"}


def wrapped(lines: Sequence[str], inches: float) -> str:
    """Wraps lines to a width in inches, as literal text for Matplotlib."""
    letters = max(int(inches / _LETTER), 8)
    return plots.literal("\n".join(textwrap.fill(line, letters) for line in lines))


def pictures(
    name: str,
    caption: str,
    panels: Mapping[str, Sequence[str]],
    draw: Callable[[Any, str], None],
    *,
    width: float,
    labels: tuple[str, str],
    legend: Mapping[str, Mapping[str, Any]],
    full_height: float | None = None,
) -> list[Picture]:
    """Draws panels as PDF and SVG, with one picture for each page that they fill.

    Args:
        name: The files' name. Later pages add `_2`, `_3`, and so on.
        caption: What the pictures show.
        panels: The lines of each panel's title, by label.
        draw: `draw(axes, label)` fills one panel.
        width: The width in inches.
        labels: The labels of the two axes.
        legend: The style of each of the legend's entries.
        full_height: If given, each panel has this height and the whole width.
    """
    plots.load()
    import matplotlib
    from matplotlib.lines import Line2D

    across = 1 if full_height else max(min(int(width / _PANEL), len(panels)), 1)
    titles = {label: wrapped(lines, width / across - 0.4) for label, lines in panels.items()}
    height = full_height or min(0.62 * width / across, 2.2)
    height += 0.12 * max(title.count("\n") + 1 for title in titles.values())
    entries = [wrapped([entry], width - 0.6) for entry in legend]
    longest = max((len(entry) for entry in entries), default=1)
    side_by_side = max(min(int(width / (0.5 + _LETTER * longest)), len(entries)), 1)
    above = 0.15 * sum(x.count("\n") + 1 for x in entries) / side_by_side
    if entries:
        above += 0.15
    on_page, made = across * max(int(_PAGE / height), 1), list[Picture]()
    for page in ([*panels][i : i + on_page] for i in range(0, len(panels), on_page)):
        with matplotlib.rc_context(_SETTINGS | {"svg.hashsalt": ""}):  # type: ignore[arg-type]
            down = -(-len(page) // across)
            figure = plots.new_figure(width, down * height + above + 0.25)
            for number, label in enumerate(page, start=1):
                axes = figure.add_subplot(down, across, number, title=titles[label])
                axes.tick_params(length=2, width=0.5, pad=1.5, labelsize=6)
                draw(axes, label)
            figure.supxlabel(plots.literal(labels[0]))
            figure.supylabel(plots.literal(labels[1]))
            if entries:
                handles = [Line2D([], [], **own) for own in legend.values()]
                look: Any = {"ncols": side_by_side, "handlelength": 3, "frameon": False}
                figure.legend(handles, entries, loc="outside upper center", **look)
            files = {kind: _saved(figure, kind) for kind in ("pdf", "svg")}
        made.append(Picture(f"{name}_{len(made) + 1}" if made else name, caption, files))
    return made


def _saved(figure: Any, kind: str) -> bytes:
    """A figure's file, without a date so that equal figures are equal files."""
    undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
    figure.savefig(out := io.BytesIO(), format=kind, dpi=300, metadata=undated.get(kind))
    figure.set_layout_engine("none")  # fitting it once is enough, and takes half the time
    return out.getvalue()
