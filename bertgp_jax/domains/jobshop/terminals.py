"""What a rule can see: the candidates of a decision, and the terminals computed from them."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from jax import Array

from bertgp_jax.backend.indexing import take
from bertgp_jax.domains.jobshop.instance import Instance


class Candidates(NamedTuple):
    """Up to `W` (operation, machine) pairs of one decision, side by side.

    A field that all of them share is a scalar: the operation in routing, the machine in
    sequencing. Terminals broadcast, so what is shared is computed once.
    """

    now: Array
    operation: Array  # [W] or scalar; a row of the instance
    machine: Array  # [W] or scalar
    time: Array  # [W] the operation's time on the machine
    ready: Array  # [W] or scalar; when the operation became ready
    queue_length: Array  # [M] of every machine, without its running operation
    queue_work: Array  # [M] the summed time of each queue
    busy_until: Array  # [M] the end of each machine's latest started operation
    instance: Instance

    def of_machine(self, values: Array) -> Array:
        """Each candidate's entry of an array over machines."""
        return take(values, self.machine)

    def of_operation(self, values: Array) -> Array:
        """Each candidate's entry of an array over operations."""
        return take(values, self.operation)

    def of_job(self, values: Array) -> Array:
        """Each candidate's entry of an array over jobs."""
        return take(values, self.of_operation(self.instance.job))


UNITS = ("time", "count", "weight")
TIME, COUNT, WEIGHT = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)


class Terminal(NamedTuple):
    """A named feature of the candidates.

    Attributes:
        dimension: Its exponents of `UNITS`, or None if they are unknown.
        signs: Those of "-0+" that it can have, in routing and in sequencing.
    """

    name: str
    value: Callable[[Candidates], Array]
    meaning: str = ""
    dimension: tuple[float, ...] | None = None
    signs: tuple[str, str] = ("-0+", "-0+")


def _never_negative(
    name: str, value: Callable[[Candidates], Array], meaning: str, dimension: tuple[float, ...]
) -> Terminal:
    return Terminal(name, value, meaning, dimension, ("0+", "0+"))


def _slack(c: Candidates) -> Array:
    return c.of_job(c.instance.due) - c.now - c.of_operation(c.instance.work_remaining)


TERMINALS: Mapping[str, Terminal] = {
    terminal.name: terminal
    for terminal in (
        Terminal(
            "NIQ",
            lambda c: c.of_machine(c.queue_length),
            "operations in the queue",
            COUNT,
            ("0+", "+"),
        ),
        _never_negative("WIQ", lambda c: c.of_machine(c.queue_work), "work in the queue", TIME),
        Terminal(
            "MWT",
            lambda c: c.now - c.of_machine(c.busy_until),
            "the machine's waiting time, negative while it is busy",
            TIME,
            ("-0+", "0+"),
        ),
        _never_negative("PT", lambda c: c.time, "processing time on this machine", TIME),
        _never_negative(
            "NPT",
            lambda c: c.of_operation(c.instance.next_time),
            "median time of the job's next operation",
            TIME,
        ),
        Terminal(
            "OWT", lambda c: c.now - c.ready, "the operation's waiting time", TIME, ("0", "0+")
        ),
        _never_negative(
            "WKR",
            lambda c: c.of_operation(c.instance.work_remaining),
            "the job's remaining work, with this operation",
            TIME,
        ),
        _never_negative(
            "NOR",
            lambda c: c.of_operation(c.instance.operations_after),
            "operations after this one",
            COUNT,
        ),
        Terminal("SLACK", _slack, "time to the due date, less the remaining work", TIME),
        _never_negative(
            "TIS", lambda c: c.now - c.of_job(c.instance.release), "time since release", TIME
        ),
        _never_negative("W", lambda c: c.of_job(c.instance.weight), "the job's weight", WEIGHT),
    )
}

ALIASES: Mapping[str, str] = {"SL": "SLACK"}
"""The spelling of the Java GPJSS."""

ROUTING_RULES: Mapping[str, str] = {
    "ET": "PT",
    "EA": "(+ WIQ (max 0 (- 0 MWT)))",
    "CT": "(+ PT (+ WIQ (max 0 (- 0 MWT))))",
}
SEQUENCING_RULES: Mapping[str, str] = {
    "SPT": "PT",
    "WSPT": "(/ PT W)",
    "FIFO": "(- 0 OWT)",
    "FCFS": "(- 0 OWT)",
    "EDD": "(+ SLACK WKR)",
    "MS": "SLACK",
    "CR": "(/ (+ SLACK WKR) WKR)",
    "MWKR": "(- 0 WKR)",
}
NAMED_RULES = {"routing": ROUTING_RULES, "sequencing": SEQUENCING_RULES}
