"""The static instances of the literature: flexible, classic and Taillard's.

A file is cut into blocks of numbers, one for each instance. A block is in a format only if every
one of its numbers finds a place in it. Machines keep the file's numbers as their names, so it
does not matter whether those count from 0 or from 1.
"""

import contextlib
import dataclasses
import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from bertgp_jax.domains.jobshop.formats.shop import Shop
from bertgp_jax.domains.jobshop.instance import MAX_TIME, Job
from bertgp_jax.domains.jobshop.model.floor import Site
from bertgp_jax.errors import InputError, counted, tell

_NUMBER = re.compile(r"[-+]?([0-9]+([.,][0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_NAME = re.compile(r"^\W*instance\s+(\S+)\s*$", re.IGNORECASE)
_MATRIX_LABEL = re.compile(r"(processing )?times\s*:?|machines\s*:?", re.IGNORECASE)
_BOUND = re.compile(r"(?i)[a-z ]*(optim|makespan|bound|best|\b[lu]b\b|\bopt\b)[a-z ]*[:=]?[0-9. ]+")
_COUNTS = re.compile(
    r"(?i)#\s*num of (total )?jobs: *([0-9]+)\s+#\s*num of (total )?machines: *([0-9]+)"
)

Route = list[list[tuple[int, float]]]


class Line(NamedTuple):
    """A line of numbers, with its line number in the file."""

    number: int
    values: list[float]


@dataclasses.dataclass
class Block:
    """One instance: its header line, then its other lines of numbers."""

    source: str
    name: str
    lines: list[Line]
    labelled: bool = False  # by Taillard's "Times" and "Machines"
    fault: str | None = None  # a line that is not all numbers
    setups: np.ndarray | None = None  # [machines, n, n] that follow a flexible instance


class _FormatError(InputError):
    """The error for a block that is not in some format. `progress` counts the operations read."""

    def __init__(self, line: int, cause: str, progress: int = 0) -> None:
        super().__init__(f"line {line}: {cause}")
        self.progress = progress


def unlabelled(text: str) -> str:
    """Converts D-Wave's format to the classic one, and returns other text unchanged.

    D-Wave's files have their counts in comments, and number their rows.
    """
    if not (found := _COUNTS.match(text.lstrip())):
        return text
    lines = (re.fullmatch(r"\s*[0-9]+(\s+[0-9].*)", line) for line in text.splitlines()[1:])
    return "\n".join([f"{found[2]} {found[4]}", *(row[1] if row else "#" for row in lines)])


def blocks(text: str, source: str) -> list[Block]:
    """Cuts a file's text into instances. An unnamed one is named by its number, from 1."""
    found: list[Block] = []
    name, inside, gap = "", False, False
    lines = unicodedata.normalize("NFKC", text).splitlines()
    for number, full in enumerate(lines, start=1):
        line = re.split("#|//", full, maxsplit=1)[0].strip()
        words = line.split()
        strays = [word for word in words if not _NUMBER.fullmatch(word)]
        if named := _NAME.match(full):
            name, inside = named[1], False
        elif not words:
            gap = True
        elif not strays:
            values = [float(word.replace(",", ".")) for word in words]
            if not inside or (gap and _begins(values, found[-1], len(lines) - number)):
                found.append(Block(source, name or str(len(found) + 1), []))
            found[-1].lines.append(Line(number, values))
            name, inside, gap = "", True, False
        elif inside and _MATRIX_LABEL.fullmatch(line):
            found[-1].labelled = True
        elif (
            inside
            and not _BOUND.fullmatch(line[:200])
            and (2 * len(strays) <= len(words) or words[0] not in strays)
        ):
            cause = f"line {number}: {strays[0][:40]!r} is not a number"
            found[-1].fault = found[-1].fault or cause
        else:
            inside = False
    return found


def _begins(values: list[float], current: Block, lines_left: int) -> bool:
    """Whether a line after a gap is a header, and not a short row of the current instance."""
    header = current.lines[0].values
    if current.labelled or len(current.lines) <= header[0] or len(values) != len(header):
        return False
    return len(values) != len(current.lines[-1].values) and 1 <= values[0] <= lines_left


def read_block(block: Block, name: str, formats: list[str]) -> Shop:
    """Parses a block as the shop `name`. All the `formats` that fit it must agree."""
    if block.fault:
        raise InputError(f"{block.source}, {block.fault}")
    header = block.lines[0]
    if len(header.values) < 2 or not all(v >= 1 and v.is_integer() for v in header.values[:2]):
        raise InputError(
            f"{block.source}, line {header.number}: expected the numbers of jobs and machines"
        )
    jobs, last = header.values[0], block.lines[-1]
    if len(last.values) == 1 and len(block.lines) - 2 in (jobs, 2 * jobs):
        with contextlib.suppress(InputError):
            shop = read_block(dataclasses.replace(block, lines=block.lines[:-1]), name, formats)
            tell(f"{block.source}: passed over the lone number on line {last.number}, as a bound")
            return shop
    if len(formats) > 1 and block.labelled:
        formats = ["taillard"]
    elif len(formats) > 1 and len(header.values) == 3:
        formats = ["flexible"]
    readings, misfits = {}, {}
    for kind in formats:
        try:
            readings[kind] = _READERS[kind](block)
        except _FormatError as misfit:
            misfits[kind] = misfit
    if not readings:
        kind = max(misfits, key=lambda kind: misfits[kind].progress)
        raise InputError(f"{block.source}, {misfits[kind]} (read as a {kind} instance)")
    routes, *others = readings.values()
    if any(other != routes for other in others):
        choices = " or ".join(f"--format={kind}" for kind in readings)
        raise InputError(f"{block.source}: it reads in more than one way; give {choices}")
    used = sorted({machine for route in routes for step in route for machine, _ in step})
    place = {machine: i for i, machine in enumerate(used)}
    tell(f"{name}: a {next(iter(readings))} instance of {len(routes)} jobs on {len(used)} machines")
    return Shop(
        name=name,
        jobs=[Job([[(place[m], time) for m, time in step] for step in route]) for route in routes],
        job_names=[str(j + 1) for j in range(len(routes))],
        operation_names=[[str(o + 1) for o in range(len(route))] for route in routes],
        machines=list(map(str, used)),
        site=_with_setups(routes, block.setups, used) if "flexible" in readings else Site(),
    )


def _with_setups(routes: list[Route], setups: np.ndarray | None, used: list[int]) -> Site:
    """Converts matrices of setup times to changeovers, with a family for each operation or job."""
    if setups is None:
        return Site()
    owners = [j for j, route in enumerate(routes) for _ in route]
    families = range(len(owners)) if setups.shape[1] == len(owners) else owners
    own = setups[np.array(used) - (used[0] > 0)]
    times: dict[Any, float] = {
        (m, a + 1, b + 1): own[m, a, b].item() for m, a, b in np.argwhere(own).tolist()
    }
    return Site(families=[family + 1 for family in families], changeovers=times)


class _Stream:
    """Hands out a block's numbers as counts, machines and times, and checks each."""

    def __init__(self, block: Block) -> None:
        header, *self.body = block.lines
        self.jobs, self.machines = map(int, header.values[:2])
        self.line, self.operations = header.number, 0
        self._ends: dict[int, int] = {}  # the lines of the first machine 0 and of the first last
        self._rest: Iterator[tuple[int, float]] = iter(())
        self._unit = "file"

    def feed(self, lines: list[Line], unit: str) -> None:
        self._rest = ((line.number, value) for line in lines for value in line.values)
        self._unit = unit

    def misfit(self, cause: str) -> _FormatError:
        return _FormatError(self.line, cause, self.operations)

    def left_over(self) -> int:
        rest = list(self._rest)
        self.line = rest[0][0] if rest else self.line
        return len(rest)

    def value(self, what: str, low: float, high: float, whole: bool = True) -> float:
        entry = next(self._rest, None)
        if entry is None:
            raise self.misfit(f"the {self._unit} ends where {what} should follow")
        self.line, value = entry
        if not low <= value <= high or (whole and not value.is_integer()):
            kind = "a whole number" if whole else "a number"
            raise self.misfit(f"{what} must be {kind} in {low:g}..{high:g}, not {value:g}")
        return value

    def time(self) -> float:
        return self.value("a time", 0, MAX_TIME, whole=False)

    def machine(self) -> int:
        machine = int(self.value("a machine", 0, self.machines))
        if machine in (0, self.machines):
            self._ends.setdefault(machine, self.line)
        if len(self._ends) == 2:
            raise self.misfit(
                f"machines 0 (line {self._ends[0]}) and {self.machines} (line "
                f"{self._ends[self.machines]}) both occur, but the header has only {self.machines}"
            )
        return machine

    def operation(self, candidates: int) -> list[tuple[int, float]]:
        step = [(self.machine(), self.time()) for _ in range(candidates)]
        if len(dict(step)) < len(step):
            raise self.misfit("an operation lists a machine twice")
        self.operations += 1
        return step

    def wrong_count(self) -> _FormatError:
        return self.misfit(f"the header has {self.jobs} jobs, but {len(self.body)} lines follow it")


def _flexible(block: Block) -> list[Route]:
    """Parses for each job a count of operations, and for each of them a count of (machine,
    time)."""
    stream = _Stream(block)

    def job() -> Route:
        operations = int(stream.value("a job's number of operations", 1, 1e9))
        what = "an operation's number of machines"
        return [
            stream.operation(int(stream.value(what, 1, stream.machines))) for _ in range(operations)
        ]

    def alone(line: Line) -> Route:
        stream.feed([line], "line")
        route = job()
        if extra := stream.left_over():
            raise stream.misfit(
                f"the job's {len(route)} operations leave {counted(extra, 'number')} over, so the "
                "file is damaged"
            )
        return route

    if len(stream.body) <= stream.jobs:
        routes = list(map(alone, stream.body))
        if len(routes) < stream.jobs:
            raise stream.wrong_count()
        return routes
    stream.feed(stream.body, "file")  # the jobs are wrapped over several lines
    routes = [job() for _ in range(stream.jobs)]
    extra = stream.left_over()
    sizes = [
        size for size in (stream.operations, stream.jobs) if size**2 * stream.machines == extra
    ]
    if sizes:  # for each machine, a matrix of setups between the operations, or else the jobs
        values = [value for line in stream.body for value in line.values][-extra:]
        if not 0 <= min(values) <= max(values) <= MAX_TIME:
            raise stream.misfit(f"a setup time must lie in 0..{MAX_TIME:g}")
        block.setups = np.reshape(values, (stream.machines, sizes[0], sizes[0]))
    elif extra:
        left_over = counted(extra, "number")
        raise stream.misfit(f"the header's {stream.jobs} jobs leave {left_over} over")
    return routes


def _classic(block: Block) -> list[Route]:
    """A line of (machine, time) for each job; or wrapped lines, if each job has every machine."""
    stream = _Stream(block)

    def alone(line: Line) -> Route:
        values = line.values
        while values[2:] and values[-2:] == [-1, -1]:  # some collections end or pad jobs so
            values = values[:-2]
        stream.feed([line._replace(values=values)], "line")
        return [stream.operation(1) for _ in range(-(-len(values) // 2))]

    if len(stream.body) == stream.jobs:
        return list(map(alone, stream.body))
    if sum(len(line.values) for line in stream.body) != 2 * stream.jobs * stream.machines:
        for line in stream.body:  # to learn how well the lines fit
            alone(line)
        stream.line = block.lines[0].number
        raise stream.wrong_count()
    stream.feed(stream.body, "file")
    return [[stream.operation(1) for _ in range(stream.machines)] for _ in range(stream.jobs)]


def _taillard(block: Block) -> list[Route]:
    """A matrix of times and a matrix of machines, each with a row for each job."""
    stream = _Stream(block)
    given, size = sum(len(line.values) for line in stream.body), stream.jobs * stream.machines
    if given != 2 * size or (len(stream.body) < 2 * stream.jobs and not block.labelled):
        raise stream.misfit(
            f"expected two matrices of {stream.jobs} × {stream.machines}, the times and the "
            f"machines; {counted(given, 'number')} follow, on {len(stream.body)} lines"
        )
    stream.feed(stream.body, "file")
    times = [[stream.time() for _ in range(stream.machines)] for _ in range(stream.jobs)]
    routes = []
    for row in times:
        routes.append([[(stream.machine(), time)] for time in row])
        if len({step[0][0] for step in routes[-1]}) < len(row):
            raise stream.misfit("a row of the machines' matrix must hold each machine once")
        stream.operations += len(row)
    return routes


_READERS: dict[str, Callable[[Block], list[Route]]] = {
    "flexible": _flexible,
    "classic": _classic,
    "taillard": _taillard,
}
