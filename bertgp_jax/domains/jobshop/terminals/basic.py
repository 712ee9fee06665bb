"""The terminals: what a rule is told of each candidate."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from jax import Array

from bertgp_jax.domains.jobshop.candidates import Candidates

UNITS = ("time", "count", "weight")
TIME, COUNT, WEIGHT = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)


class Terminal(NamedTuple):
    """A named feature of the candidates.

    Attributes:
        name: What a rule calls it.
        value: Gives `Candidates` a `[W]` array, or a scalar that they share.
        meaning: A few words for explanations and exports.
        dimension: Its exponents of `UNITS`, or None if they are unknown.
        signs: Which of "-0+" it can have, in routing and in sequencing.

    >>> Terminal("DUE", lambda c: c.of_job(c.instance.due) - c.now, "time to the due date").name
    'DUE'
    """

    name: str
    value: Callable[[Candidates], Array]
    meaning: str = ""
    dimension: tuple[float, ...] | None = None
    signs: tuple[str, str] = ("-0+", "-0+")


def never_negative(
    name: str, value: Callable[[Candidates], Array], meaning: str, dimension: tuple[float, ...]
) -> Terminal:
    """Makes a terminal whose value is 0 or more in both roles."""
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
        never_negative("WIQ", lambda c: c.of_machine(c.queue_work), "work in the queue", TIME),
        Terminal(
            "MWT",
            lambda c: c.now - c.of_machine(c.busy_until),
            "the machine's waiting time, negative while it is busy",
            TIME,
            ("-0+", "0+"),
        ),
        never_negative("PT", lambda c: c.time, "processing time on this machine", TIME),
        never_negative(
            "NPT",
            lambda c: c.of_operation(c.instance.next_time),
            "median time of the job's next operation",
            TIME,
        ),
        Terminal(
            "OWT", lambda c: c.now - c.ready, "the operation's waiting time", TIME, ("0", "0+")
        ),
        never_negative(
            "WKR",
            lambda c: c.of_operation(c.instance.work_remaining),
            "the job's remaining work, with this operation",
            TIME,
        ),
        never_negative(
            "NOR",
            lambda c: c.of_operation(c.instance.operations_after),
            "operations after this one",
            COUNT,
        ),
        Terminal("SLACK", _slack, "time to the due date, less the remaining work", TIME),
        never_negative(
            "TIS", lambda c: c.now - c.of_job(c.instance.release), "time since release", TIME
        ),
        never_negative("W", lambda c: c.of_job(c.instance.weight), "the job's weight", WEIGHT),
    )
}
"""The paper's ten terminals, and the job's weight."""

ALIASES: Mapping[str, str] = {"SL": "SLACK"}
"""Other names that a rule may use for terminals: those of the Java GPJSS."""
