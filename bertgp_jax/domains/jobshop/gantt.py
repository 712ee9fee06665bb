"""Gantt charts: a page that zooms and finds jobs, and a picture to print."""

import io
import warnings
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bertgp_jax.domains.jobshop.feasibility import Placement
from bertgp_jax.domains.jobshop.formats.shop import Shop
from bertgp_jax.errors import InputError
from bertgp_jax.io.durations import UNITS
from bertgp_jax.io.pages import render
from bertgp_jax.reports import plots

SUFFIXES = (".html", ".png", ".svg", ".pdf")
MAX_PICTURE_MACHINES = 300

_PAGE = "domains/jobshop/templates/gantt.html"
# Red is kept for late jobs.
_COLOURS = ["#8ecae6", "#b5d99c", "#f6d776", "#c9b6e4", "#7fd1c7", "#d9c5a0", "#a9bcf5", "#d4e157"]
_LATE = "#c1121f"


def check_gantt_path(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: a Gantt chart is written as {', '.join(SUFFIXES)}")


def gantt_file(
    path: Path, shop: Shop, placements: Sequence[Placement], late: Collection[str]
) -> bytes | str:
    """The page or a picture, by the path's suffix. `late` holds names of jobs."""
    check_gantt_path(path)
    if (kind := path.suffix.lower().removeprefix(".")) == "html":
        return render(_PAGE, shop=shop, chart=chart(shop, placements, late))
    return _picture(shop, placements, late, kind)


def chart(shop: Shop, placements: Sequence[Placement], late: Collection[str]) -> dict[str, Any]:
    """The data of the interactive chart, which draws only what is in view."""
    rows: list[list[Any]] = [[] for _ in shop.machines]
    steps = ((j, name) for j, names in enumerate(shop.operation_names) for name in names)
    for (job, step), (machine, start, end) in zip(steps, placements, strict=True):
        rows[machine].append((start, end, job, step))
    clock = shop.clock
    return {
        "machines": shop.machines,
        "rows": [sorted(row) for row in rows],
        "jobs": [
            {"name": name, "due": job.due if shop.has_due_dates else None, "late": name in late}
            for name, job in zip(shop.job_names, shop.jobs, strict=True)
        ],
        "clock": clock
        and {"start": f"{clock.start:%Y-%m-%dT%H:%M:%S}Z", "unit": UNITS[clock.unit]},
        "colours": _COLOURS,
        "late": _LATE,
    }


def _picture(
    shop: Shop, placements: Sequence[Placement], late: Collection[str], kind: str
) -> bytes:
    """An overview, which names only the bars that have room for their name."""
    from matplotlib.collections import PolyCollection
    from matplotlib.patches import Patch

    if len(shop.machines) > MAX_PICTURE_MACHINES:
        raise InputError(f"a picture holds {MAX_PICTURE_MACHINES} machines; write an .html chart")
    machine, start, end = np.array(placements).T
    job = np.repeat(np.arange(len(shop.jobs)), [len(each.operations) for each in shop.jobs])
    span = end.max() - start.min() or 1.0
    # Room for a short name on a typical bar, within what can be read on one screen.
    width = float(np.clip(0.3 * span / (np.median(end - start) or span), 10, 18))
    figure = plots.new_figure(width + 1.5, 0.3 * len(shop.machines) + 1.4)
    axes = figure.subplots()

    def bars(chosen: Any, top: float, bottom: float, colours: Any) -> None:
        x = np.stack([start, end, end, start], axis=1)[chosen]
        y = (machine[:, None] + [top, top, bottom, bottom])[chosen]
        edges = np.where((x[:, 1] - x[:, 0]) / span * width > 0.05, 0.4, 0)
        shapes = PolyCollection(list(np.stack([x, y], axis=2)), fc=colours, ec="white", lw=edges)
        axes.add_collection(shapes)

    bars(slice(None), -0.4, 0.4, np.array(_COLOURS)[job % len(_COLOURS)].tolist())
    if late:
        bars(np.array([name in late for name in shop.job_names])[job], 0.25, 0.4, _LATE)
        figure.legend([Patch(color=_LATE)], ["underlined: a late job"], loc="outside upper right")
    inches = (end - start) / span * width
    for i in np.flatnonzero(inches > 0.065 * np.char.str_len(shop.job_names)[job] + 0.03):
        name = plots.literal(shop.job_names[job[i]])
        label = axes.text(
            (start[i] + end[i]) / 2, machine[i], name, size=7, ha="center", va="center"
        )
        label.set_in_layout(False)
    axes.set_yticks(range(len(shop.machines)), [plots.literal(m[:30]) for m in shop.machines])
    axes.set(xlim=(start.min(), start.min() + span), ylim=(len(shop.machines) - 0.5, -0.5))
    axes.set_title(plots.literal(shop.name), loc="left")
    axes.set_axisbelow(True)
    axes.grid(axis="x", alpha=0.3)
    axes.locator_params(axis="x", nbins=int(width / 1.5))
    if clock := shop.clock:
        axes.xaxis.set_major_formatter(lambda time, _: f"{clock.date(time):%Y-%m-%d\n%H:%M}")
    out = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the page shows every script; this font cannot
        figure.savefig(out, format=kind, dpi=110)
    return out.getvalue()
