"""Turns the event log of a process-mining tool into an orders table.

Such a log has a row for each activity of a case, with its resource and two timestamps. It numbers
no operations, and has no releases.
"""

import datetime as dt
import re
from typing import Any, NamedTuple

import numpy as np

from bertgp_jax.domains.jobshop.formats.columns import DURATIONS, NAMES, Columns, matches
from bertgp_jax.domains.jobshop.formats.shop import Options
from bertgp_jax.errors import counted, warn
from bertgp_jax.io import cells
from bertgp_jax.io.dates import is_date, universal
from bertgp_jax.io.tables import Table, heading

_ROLES = {
    "job": f"caseid case caseconceptname casenumber {NAMES['job']}",
    "activity": "activityname task conceptname",
    "machine": NAMES["machine"],
    "start": NAMES["start"],
    "end": f"{NAMES['end']} timetimestamp",
}
_FURTHER = {"machine": "orgresource user workcenter workcentre"}
"""Headings that count only where no other fits."""
_PROGRESS = ("status", "quantity_done", "quantity_left", "remaining", "running_on")
_MARKER = re.compile("(artificial|process|case)?(start|begin|end)(event)?")


class _Event(NamedTuple):
    start: dt.datetime
    end: dt.datetime
    line: int
    row: list[Any]


def is_log(header: list[str], mapped: dict[str, str]) -> bool:
    """Whether a header is that of an event log, and neither operations nor durations."""
    usual = {*matches(header, mapped), *mapped}
    return usual.isdisjoint(("operation", *DURATIONS)) and len(_places(header, mapped)) == len(
        _ROLES
    )


def _places(header: list[str], mapped: dict[str, str]) -> dict[str, int]:
    found = matches(header, mapped, _FURTHER) | matches(header, mapped, _ROLES)
    return {role: places[0] for role, places in found.items()}


def as_orders(table: Table, mapped: dict[str, str], options: Options) -> Columns:
    """Makes each case an order, whose operations are its activities in the order of their starts.

    Markers and repeated rows are left out. Without a column of releases, a case is released at its
    first timestamp. A history also leaves out the last cases, which the log's end has cut short.
    """
    at = _places(table.header, mapped)
    cases: dict[str, list[_Event]] = {}
    for event in sorted(_events(table, at, options), key=lambda event: event[:3]):
        cases.setdefault(cells.identifier(event.row[at["job"]]), []).append(event)
    if options.is_history and cases:
        cases = _without_the_last(cases, table.source)

    steps, seen, markers, repeats = list[tuple[_Event, int, _Event]](), set[Any](), 0, 0
    for events in cases.values():
        before = len(steps)
        for event in events:
            key = tuple(event.row[place] for place in at.values())
            if _is_marker(event, at):
                markers += 1
            elif key in seen:
                repeats += 1
            else:
                seen.add(key)
                steps.append((event, len(steps) - before + 1, events[0]))

    # What has been done says nothing of what is left to do, so progress is not read.
    own = dict.fromkeys(_PROGRESS, "") | mapped | {k: table.header[at[k]] for k in at}
    kept = table._replace(rows=[(x.line, x.row) for x, _, _ in steps])
    columns = Columns(kept, own, NAMES | {"activity": ""})
    for role in ("activity", "start", "end"):
        columns.cells(role)
    columns.add("operation", "order of start", [number for _, number, _ in steps])
    minutes = [(x.end - x.start).total_seconds() / 60 for x, _, _ in steps]
    columns.add("time", "end − start (min)", minutes)
    if "release" not in columns and "release" not in mapped:
        columns.add("release", "first start", [first.start for _, _, first in steps])
    left_out = f"{counted(markers, 'marker')} and {counted(repeats, 'repeated row')}"
    columns.notes.append(f"an event log, without its {left_out}")
    return columns


def _events(table: Table, at: dict[str, int], options: Options) -> list[_Event]:
    """Reads each row's timestamps, and refuses a row without a case or a duration."""
    stamps = [(line, row[at[role]]) for line, row in table.rows for role in ("start", "end")]
    cells.refuse_day_numbers(table, stamps)
    dates = cells.read_dates(table, [x for x in stamps if is_date(x[1])], options.dates)
    events: list[_Event] = []
    for line, row in table.rows:
        first, last = row[at["start"]], row[at["end"]]
        if row[at["job"]] == "":
            raise table.error(line, f"{table.header[at['job']]} is missing")
        if first not in dates or last not in dates:
            raise table.error(line, f"a log needs two dates, not {first!r:.40} and {last!r:.40}")
        start, end = universal(dates[first]), universal(dates[last])
        zoned = {x.tzinfo is None for x in (start, end, events[0].start if events else start)}
        if len(zoned) > 1:
            raise table.error(line, "only some of the log's timestamps have a time zone")
        if end < start:
            raise table.error(line, f"the end {last!s:.40} lies before the start {first!s:.40}")
        events.append(_Event(start, end, line, row))
    return events


def _is_marker(event: _Event, at: dict[str, int]) -> bool:
    """Whether the row only marks a moment, such as the case's start, and is no machine's work."""
    activity, resource = (heading(str(event.row[at[role]])) for role in ("activity", "machine"))
    return event.start == event.end and (not resource or bool(_MARKER.fullmatch(activity)))


def _without_the_last(cases: dict[str, list[_Event]], source: str) -> dict[str, list[_Event]]:
    """Leaves out the cases that began too late to be finished by the log's end.

    Those had less time left than the median case of the log's first half took. Only their starts
    decide, because keeping the cases that look finished would favour short orders.
    """
    spans = [(own[0].start, max(event.end for event in own)) for own in cases.values()]
    earlier = [(end - start).total_seconds() for start, end in spans[: -(-len(spans) // 2)]]
    usual = dt.timedelta(seconds=float(np.median(earlier)))
    latest = max(end for _, end in spans) - usual
    kept = {name: own for name, own in cases.items() if own[0].start <= latest}
    if len(kept) < len(cases):
        warn(
            f"{source}: left out the last {counted(len(cases) - len(kept), 'case')}, begun after "
            f"{latest:%Y-%m-%d %H:%M}, for the log ends before such cases are usually finished"
        )
    return kept
