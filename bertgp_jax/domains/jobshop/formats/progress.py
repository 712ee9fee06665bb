"""Reads what an export says of each operation: its setup, family, move and progress."""

import collections
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from bertgp_jax.domains.jobshop.formats.columns import Columns
from bertgp_jax.domains.jobshop.formats.measures import Measures
from bertgp_jax.domains.jobshop.formats.plant import Plant
from bertgp_jax.domains.jobshop.formats.routes import Candidate, Route, time_of
from bertgp_jax.domains.jobshop.formats.shop import Options
from bertgp_jax.domains.jobshop.formats.statuses import Statuses
from bertgp_jax.errors import warn
from bertgp_jax.io.cells import identifier, name_key

AMOUNTS = ("setup", "move", "quantity_done", "quantity_left", "remaining")


class Step(NamedTuple):
    """One operation that is still to do."""

    name: str
    times: dict[str, float]  # by machine
    family: str
    move: float
    is_running: bool


class Progress:
    """Turns the routes of an orders table into the steps that are still to do.

    Args:
        steps: The table that has the operations.
        duration: The role that gives their times.
        numbers: The reader of that table's numbers.
        plant: The floor's tables, for work centres and speeds.
        options: How to read the shop.

    Attributes:
        has_begun: Whether any operation so far was started or finished.
        left_out: How many operations so far were not planned, by the reason.
        held: The jobs so far that have an operation on hold.
    """

    def __init__(
        self, steps: Columns, duration: str, numbers: Measures, plant: Plant, options: Options
    ) -> None:
        self._steps, self._duration, self._plant, self._options = steps, duration, plant, options
        self.statuses, self.has_begun, self._running = Statuses(options), False, dict[str, int]()
        self.left_out, self.held = collections.Counter[str](), list[str]()
        self._facts: dict[int, dict[str, Any]] = {}
        # The routing of a product is shared by its orders, so it has no progress.
        has_progress = not options.is_history and "job" in steps
        for role in filter(steps.filled, AMOUNTS[: None if has_progress else 2]):
            self._note(role, numbers.reader(role))
        self._note("family", lambda line, cell: identifier(cell))
        if has_progress:
            self._note("running_on", lambda line, cell: identifier(cell))
            self._note("status", functools.partial(self.statuses.meaning, steps.table.source))

    def steps_of(
        self, job: str, route: Route, quantity: float | None, family: str, status: str
    ) -> list[Step]:
        """Returns an order's steps to plan. An operation on hold keeps the later ones back too.

        Args:
            job: The order's name.
            route: The order's operations.
            quantity: The order's quantity, if it is known.
            family: The order's family, for steps without their own.
            status: The meaning of the order's status, where the orders have a table of their own.
        """
        if status == "done":
            self.left_out["finished"] += len(route)
            return []
        steps: list[Step] = []
        for position, (name, candidates) in enumerate(route):
            lines = [each.line for each in candidates.values()]
            facts = {k: x for line in lines[::-1] for k, x in self._facts.get(line, {}).items()}
            facts["quantity"] = quantity
            share = self._share_left(facts, lines[0])
            if facts.get("status") == "done" or share == 0 or facts.get("remaining") == 0:
                self.has_begun = True
                self.left_out["finished"] += 1
                continue
            if "hold" in (status, facts.get("status")):
                self.held.append(job)
                self.left_out["held"] += len(route) - position
                break
            move = facts.get("move", 0.0)
            # An order keeps one step even if that takes no time, and a move needs one to follow.
            is_needed = not steps and (move > 0 or position == len(route) - 1)
            if self._is_skipped(candidates, facts) and not is_needed:
                self.left_out["empty"] += 1
                if steps and not self._options.is_first_reader:
                    steps[-1] = steps[-1]._replace(move=steps[-1].move + move)
                continue
            times, is_running = self._times(candidates, facts, share, waits=bool(steps))
            steps.append(Step(name, times, facts.get("family", family), move, is_running))
        return steps

    def _is_skipped(self, candidates: dict[str, Candidate], facts: dict[str, Any]) -> bool:
        """Whether the operation takes no time on any machine, and so need not queue."""
        if self._options.zero_time == "queue":
            return False
        if not self._options.is_first_reader and (facts.get("setup") or facts.get("remaining")):
            return False
        if self._duration != "time" and facts["quantity"] == 0:
            return True
        is_rate = self._duration == "rate" and not self._options.is_first_reader
        return not is_rate and all(each.amount == 0 for each in candidates.values())

    def _times(
        self, candidates: dict[str, Candidate], facts: dict[str, Any], share: float, waits: bool
    ) -> tuple[dict[str, float], bool]:
        """Returns an operation's time left on each of its machines, and whether it is running.

        A machine's speed shortens the run, but not the setup.
        """
        started = facts.get("status") == "started" or "running_on" in facts
        self.has_begun |= started or share < 1
        own = {m: c for cell, c in candidates.items() for m in self._plant.machines_of(cell)}
        own |= {m: c for m, c in candidates.items() if m in own}
        machines, is_running, is_set_up = [*own], False, False
        if started:
            line = next(iter(candidates.values())).line
            found = self._machines(facts.get("running_on"), machines, line)
            is_running = len(found) == 1 and self._goes_on(found[0], line, facts, waits)
            is_set_up = is_running or (len(found) == 1 and not self._options.is_first_reader)
            machines = found if is_set_up else machines
        times = {}
        for machine in machines:
            run = time_of(self._steps, self._duration, own[machine], facts["quantity"])
            setup = 0.0 if is_set_up else self._facts.get(own[machine].line, {}).get("setup", 0.0)
            left = run * share / self._plant.speeds.get(machine, 1.0) + setup
            times[machine] = facts.get("remaining", left)
        return times, is_running

    def _note(self, role: str, read: Callable[[int, Any], Any]) -> None:
        if not self._steps.filled(role):
            return
        for line, cell in self._steps.cells(role):
            if cell != "":
                self._facts.setdefault(line, {})[role] = read(line, cell)

    def _share_left(self, facts: dict[str, Any], line: int) -> float:
        if not facts.get("quantity_done") and "quantity_left" not in facts:
            return 1.0
        if not (quantity := facts["quantity"]):
            raise self._steps.table.error(
                line, "a quantity done or left needs the order's quantity"
            )
        return (
            max(facts.get("quantity_left", quantity - facts.get("quantity_done", 0)), 0) / quantity
        )

    def _machines(self, named: str | None, machines: list[str], line: int) -> list[str]:
        """Lists the machines that a started operation may be on."""
        table = self._steps.table
        found = [m for m in machines if named is None or name_key(m) == name_key(named)]
        if not found:
            raise table.error(line, f"it is running on {named!r}, which is not among its machines")
        if len(found) > 1 and self._options.unplaced is None:
            self._options.doubt(
                f"{table.source}, line {line}: it has started, but on which of "
                f"{', '.join(found):.100}? Name that in a column `running on`, or give "
                "--unplaced=queue to let such work queue again"
            )
        return found

    def _goes_on(self, machine: str, line: int, facts: dict[str, Any], waits: bool) -> bool:
        """Whether a started operation runs at time 0. If not, it queues for its machine."""
        table = self._steps.table
        if waits:
            cause = "an earlier operation is not finished"
        elif (other := self._running.setdefault(machine, line)) == line:
            return True
        elif "running_on" in facts:
            raise table.error(line, f"{machine} is already running line {other}")
        else:
            cause = f"{machine} is running line {other}"
        warn(f"{table.source}, line {line}: it has started, but {cause}; it will queue again")
        return False
