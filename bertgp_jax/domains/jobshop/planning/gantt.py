"""Gantt charts: a page that zooms and finds jobs, and a picture to print."""

import datetime as dt
import io
import itertools
import warnings
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bertgp_jax.domains.jobshop.formats.calendar import Clock
from bertgp_jax.domains.jobshop.formats.schedules import due_of
from bertgp_jax.domains.jobshop.formats.shop import Shop
from bertgp_jax.domains.jobshop.planning.feasibility import Placement
from bertgp_jax.domains.jobshop.planning.rule_keys import RuleKey
from bertgp_jax.domains.jobshop.planning.work_lists import (
    MAX_LISTED,
    MAX_MACHINES,
    Entry,
    WorkLists,
)
from bertgp_jax.errors import InputError
from bertgp_jax.io.durations import UNITS
from bertgp_jax.io.pages import render
from bertgp_jax.reports import plots
from bertgp_jax.reports.wording import amount, rounded, shortened

SUFFIXES = (".html", ".png", ".svg", ".pdf")
MAX_PICTURE_MACHINES = 300
MAX_STRIPS = 40
"""A printed chart is cut into at most this many spans of time."""

_MACHINE_LETTERS, _JOB_LETTERS = 40, 14
"""Longer names are shortened in a picture or a printed chart."""
_PAGE = "domains/jobshop/templates/gantt.html"
# Red is kept for late jobs.
_COLOURS = ["#8ecae6", "#b5d99c", "#f6d776", "#c9b6e4", "#7fd1c7", "#d9c5a0", "#a9bcf5", "#d4e157"]
_LATE = "#c1121f"


def check_gantt_path(path: Path) -> None:
    """Raises `InputError` unless the path's suffix is one of `SUFFIXES`."""
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: a Gantt chart is written as {', '.join(SUFFIXES)}")


def gantt_file(
    path: Path, lists: WorkLists, origin: str, keys: Sequence[RuleKey] = ()
) -> bytes | str:
    """Returns a Gantt chart as a page or a picture, by the path's suffix.

    Args:
        path: The file that the chart is for.
        lists: The plan.
        origin: A sentence on what made the plan.
        keys: The descriptions of its rules.
    """
    check_gantt_path(path)
    if (kind := path.suffix.lower().removeprefix(".")) != "html":
        return _picture(lists.shop, lists.placements, {each.job for each in lists.late}, kind)
    shop = lists.shop
    return render(
        _PAGE,
        shop=shop,
        lists=lists,
        is_listed=len(shop.machines) <= MAX_MACHINES and len(lists.placements) <= MAX_LISTED,
        origin=origin,
        keys=keys,
        chart=chart(lists),
        lateness_unit=_lateness_unit(lists),
        when=spoken_time,
        amount=amount,
        by_shift=_by_shift,
    )


def spoken_time(time: float | dt.date) -> str:
    """Formats a time for a reader, as in `Mon 31 Mar 08:00`, or as a rounded number."""
    if isinstance(time, dt.datetime):
        return f"{time:%a %d %b %H:%M}"
    return f"{time:%a %d %b}" if isinstance(time, dt.date) else rounded(time)


def _by_shift(entries: Sequence[Entry]) -> list[tuple[dt.date | None, str, list[Entry]]]:
    groups = itertools.groupby(entries, lambda entry: (entry.day, entry.shift))
    return [(day, shift, [*own]) for (day, shift), own in groups]


def _lateness_unit(lists: WorkLists) -> str:
    return f"working {lists.unit}" if lists.shop.counts_working_time else lists.unit


def chart(lists: WorkLists, strips: int = MAX_STRIPS) -> dict[str, Any]:
    """Returns the data of the interactive chart. In print it is cut into at most `strips` spans."""
    shop, unit = lists.shop, _lateness_unit(lists)
    late = {each.job: amount(each.tardiness, unit) for each in lists.late}

    def bar(k: int) -> tuple[Any, ...]:
        changeover = (
            (lists.changeovers[k], lists.changeover_note(k)) if lists.changeovers[k] else ()
        )
        return *lists.placements[k][1:], *lists.steps[k], *changeover

    closed = (shop.site.closures.get(m, ()) for m in range(len(shop.machines)))
    is_printed = len(lists.placements) <= MAX_LISTED
    on_paper = {
        "strips": strips,
        "machines": shortened(shop.machines, _MACHINE_LETTERS),
        "jobs": shortened(shop.job_names, _JOB_LETTERS) if is_printed else [],
    }
    return {
        "machines": shop.machines,
        "rows": [[*map(bar, lists.orders.get(m, ()))] for m in range(len(shop.machines))],
        "closures": [[x for x in own if x[0] < lists.last] for own in closed],
        "jobs": [
            {"name": name, "due": spoken_time(due_of(shop, j)) if shop.has_due_dates else None}
            | {"late": late.get(name, ""), "part": shop.parts[j][0] if shop.parts else ""}
            for j, name in enumerate(shop.job_names)
        ],
        "clock": shop.clock and _clock(shop.clock, lists.first, lists.last),
        "unit": lists.unit,
        "paper": on_paper if is_printed else None,
        "colours": _COLOURS,
        "late": _LATE,
    }


def _clock(clock: Clock, first: float, last: float) -> dict[str, Any]:
    """Returns the chart's clock. Its `marks` pair a time with the wall clock, wherever that
    jumps."""
    unit, times = UNITS[clock.unit], [first]
    if clock.calendar:
        times += [x for x in (clock.calendar.worked / unit).tolist() if first < x < last]
    if clock.start.tzinfo:  # the clocks change on the hour
        times += (
            np.arange(first * unit // 3600 + 1, last * unit / 3600)[:100_000] * 3600 / unit
        ).tolist()
    walls = [(x, clock.date(x).replace(tzinfo=dt.UTC).timestamp()) for x in sorted({*times})]
    jumps = (b for a, b in itertools.pairwise(walls) if abs(b[1] - a[1] - (b[0] - a[0]) * unit) > 1)
    return {"marks": [walls[0], *jumps], "unit": unit}


def _picture(
    shop: Shop, placements: Sequence[Placement], late: Collection[str], kind: str
) -> bytes:
    """Draws an overview, which names only the bars that have room for their name."""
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
    for number, closures in shop.site.closures.items():
        spans = [(a, b - a) for a, b in closures if a < end.max()]
        axes.broken_barh(spans, (number - 0.4, 0.8), fc="#e6eaee", ec="#8a96a3", hatch="///", lw=0)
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
    names = shortened(shop.machines, _MACHINE_LETTERS)
    axes.set_yticks(range(len(names)), [plots.literal(name[:100]) for name in names])
    axes.set(xlim=(start.min(), start.min() + span), ylim=(len(shop.machines) - 0.5, -0.5))
    axes.set_title(plots.literal(shop.name), loc="left")
    axes.set_axisbelow(True)
    axes.grid(axis="x", alpha=0.3)
    axes.locator_params(axis="x", nbins=int(width / 1.5))
    axes.set_xlabel("" if shop.clock else shop.unit or "time")
    if clock := shop.clock:
        axes.xaxis.set_major_formatter(lambda time, _: f"{clock.date(time):%Y-%m-%d\n%H:%M}")
    out = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the page shows every script; this font cannot
        figure.savefig(out, format=kind, dpi=110)
    return out.getvalue()
