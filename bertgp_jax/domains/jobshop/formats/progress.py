"""What an export says of each operation beyond its time: setups, families, moves and progress."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from bertgp_jax.domains.jobshop.formats.columns import Columns
from bertgp_jax.domains.jobshop.formats.measures import Measures
from bertgp_jax.domains.jobshop.formats.plant import Plant
from bertgp_jax.domains.jobshop.formats.routes import Candidate, Route, time_of
from bertgp_jax.domains.jobshop.formats.shop import Options
from bertgp_jax.errors import InputError, unknown, warn
from bertgp_jax.io.cells import identifier, likeness
from bertgp_jax.io.tables import heading

AMOUNTS = ("setup", "move", "quantity_done", "quantity_left", "remaining")
STATUSES = {
    "open": "released rel planned firm created crtd new waiting queued ready pending notstarted "
    "scheduled todo",
    "started": "running inprogress inprocess wip active inwork partial partiallyconfirmed pcnf",
    "done": "complete completed finished closed cnf teco dlv shipped cancelled canceled deleted",
}
"""Each meaning with its other words, without spaces."""


class Step(NamedTuple):
    """One operation that is still to do."""

    name: str
    times: dict[str, float]  # by machine
    family: str
    move: float
    is_running: bool


class Progress:
    """Turns the routes of an orders table into steps.

    Args:
        steps: The table that has the operations.
        duration: The role that gives their times.
        numbers: Of that table.
        doubt: Takes what only the user can settle.
    """

    def __init__(
        self,
        steps: Columns,
        duration: str,
        numbers: Measures,
        plant: Plant,
        options: Options,
        doubt: Callable[[str], None],
    ) -> None:
        self._steps, self._duration, self._plant, self._doubt = steps, duration, plant, doubt
        self._words = {x: k for k, own in STATUSES.items() for x in (k, *own.split())} | {
            "": "open"
        }
        for entry in options.statuses:
            word, _, meaning = entry.rpartition("=")
            if meaning.strip().lower() not in STATUSES:
                raise InputError(f"--statuses: {unknown('meaning', meaning, STATUSES)}")
            self._words[heading(word)] = meaning.strip().lower()
        self.has_begun, self._running = False, dict[str, int]()
        self._facts: dict[int, dict[str, Any]] = {}
        # The routing of a product is shared by its orders, so it has no progress.
        has_progress = not options.is_history and "job" in steps
        for role in filter(steps.filled, AMOUNTS[: None if has_progress else 2]):
            self._note(role, steps, numbers.reader(role))
        self._note("family", steps, lambda line, cell: identifier(cell))
        if has_progress:
            self._note("running_on", steps, lambda line, cell: identifier(cell))
            self._note("status", steps, lambda line, cell: self.status(steps, cell))

    def status(self, columns: Columns, cell: Any) -> str:
        """Of several words, as in SAP's `REL PCNF`, the furthest on counts."""
        words = [heading(identifier(cell))]
        words = words if words[0] in self._words else re.findall(r"\w+", str(cell).casefold())
        if (
            not (meanings := [self._words[word] for word in words if word in self._words])
            or "not" in words
        ):
            self._doubt(
                f"{columns.table.source}: say what the status {identifier(cell)!r:.40} means, as "
                f"in --statuses={identifier(cell):.40}=open (or started, or done)"
            )
            return "open"
        return max(meanings, key=[*STATUSES].index)

    def steps_of(self, route: Route, quantity: float | None, family: str) -> list[Step]:
        """Without those that are finished. `family` is the order's, for steps without their own."""
        steps: list[Step] = []
        for name, candidates in route:
            lines = [each.line for each in candidates.values()]
            facts = {k: x for line in lines[::-1] for k, x in self._facts.get(line, {}).items()}
            share = self._share_left(facts, quantity, lines[0])
            started = facts.get("status") == "started" or "running_on" in facts
            if facts.get("status") == "done" or share == 0 or facts.get("remaining") == 0:
                self.has_begun = True
                continue
            self.has_begun |= started or share < 1
            own = {m: c for cell, c in candidates.items() for m in self._plant.machines_of(cell)}
            own |= {m: c for m, c in candidates.items() if m in own}
            machine = self._machine(facts, own, lines[0], bool(steps)) if started else None
            times = {
                m: facts.get("remaining", self._time(c, m, share, machine is None))
                for m, c in own.items()
                if machine in (None, m)
            }
            moves = facts.get("move", 0.0)
            steps.append(Step(name, times, facts.get("family", family), moves, machine is not None))
        return steps

    def _note(self, role: str, columns: Columns, read: Callable[[int, Any], Any]) -> None:
        for line, cell in columns.cells(role) if columns.filled(role) else ():
            if cell != "":
                self._facts.setdefault(line, {})[role] = read(line, cell)

    def _share_left(self, facts: dict[str, Any], quantity: float | None, line: int) -> float:
        if not facts.get("quantity_done") and "quantity_left" not in facts:
            return 1.0
        if not quantity:
            raise self._steps.table.error(
                line, "a quantity done or left needs the order's quantity"
            )
        return (
            max(facts.get("quantity_left", quantity - facts.get("quantity_done", 0)), 0) / quantity
        )

    def _time(self, candidate: Candidate, machine: str, share: float, sets_up: bool) -> float:
        """A machine's speed does not shorten a setup."""
        run = time_of(self._steps, self._duration, candidate)
        setup = self._facts.get(candidate.line, {}).get("setup", 0.0) * sets_up
        return run * share / self._plant.speeds.get(machine, 1.0) + setup

    def _machine(
        self, facts: dict[str, Any], own: dict[str, Candidate], line: int, waits: bool
    ) -> str | None:
        """That of a started operation, or None if it is to queue again."""
        table, named = self._steps.table, facts.get("running_on")
        found = [m for m in own if named is None or likeness(m) == likeness(named)]
        if not found:
            raise table.error(line, f"it is running on {named!r}, which is not among its machines")
        if waits or len(found) > 1:
            why = "an earlier one is not finished" if waits else "no column `running on` says where"
            warn(f"{table.source}, line {line}: it has started, but {why}; it will queue again")
            return None
        if (other := self._running.setdefault(found[0], line)) != line:
            if named is not None:
                raise table.error(line, f"{found[0]} is already running line {other}")
            warn(f"{table.source}, line {line}: {found[0]} is running line {other}, so this queues")
            return None
        return found[0]
