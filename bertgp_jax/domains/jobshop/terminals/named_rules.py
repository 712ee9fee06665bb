"""The hand-made rules that papers compare with, and the two terminals that only they need.

Each is written so that the lowest score wins. docs/method.md gives their sources.
"""

from collections.abc import Mapping

import jax.numpy as jnp
from jax import Array

from bertgp_jax.domains.jobshop.candidates import Candidates
from bertgp_jax.domains.jobshop.terminals.basic import TIME, Terminal
from bertgp_jax.domains.jobshop.terminals.look_ahead import work_so_far


def _operation_due(c: Candidates) -> Array:
    done, whole = work_so_far(c)
    release = c.of_job(c.instance.release)
    share = jnp.where(whole > 0, done / whole, 1)
    return release + (c.of_job(c.instance.due) - release) * share - c.now


FOR_NAMED_RULES: Mapping[str, Terminal] = {
    terminal.name: terminal
    for terminal in (
        Terminal(
            "APT",
            lambda c: c.over_queue("mean", lambda other: other.time),
            "mean processing time in the queue",
            TIME,
            ("0+", "0+"),
        ),
        Terminal("rODD", _operation_due, "time to the operation's share of the due date", TIME),
    )
}

# ATC's index is exp(-x) / PT. Its reciprocal has the opposite order, also where PT is 0.
_ATC = "PT * exp(max(SLACK - 2 * (WKR - PT), 0) / (3 * APT))"
_COVERT = "max(1 - max(SLACK, 0) / (4 * WKR), 0)"

NAMED_RULES: Mapping[str, Mapping[str, str]] = {
    "routing": {
        "ET": "PT",
        "EA": "(+ WIQ (max 0 (- 0 MWT)))",
        "CT": "(+ PT (+ WIQ (max 0 (- 0 MWT))))",
    },
    "sequencing": {
        "SPT": "PT",
        "WSPT": "(/ PT W)",
        "FIFO": "(- 0 OWT)",
        "FCFS": "(- 0 OWT)",
        "EDD": "(+ SLACK WKR)",
        "MS": "SLACK",
        "CR": "(/ (+ SLACK WKR) WKR)",
        "MWKR": "(- 0 WKR)",
    },
}
RIVALS: Mapping[str, str] = {
    "ATC": _ATC,
    "WATC": f"{_ATC} / W",
    "COVERT": f"0 - {_COVERT} / PT",
    "WCOVERT": f"0 - W * {_COVERT} / PT",
    "MOD": "max(rODD, PT)",
    "WMOD": "max(rODD, PT) / W",
    "PT+WINQ": "PT + WINQ",
    "2PT+WINQ+NPT": "2 * PT + WINQ + NPT",
    "SL/RO": "if(SLACK, SLACK / (NOR + 1), SLACK * (NOR + 1))",
}
"""Further sequencing rules. A plug-in may have taken their words, and then keeps them."""


def named_pairs(due_dates: bool, weighted: bool, changeovers: bool) -> dict[str, list[str]]:
    """The pairs of named rules that suit a shop with these features, by a label for each."""
    rules = ["SPT", "FIFO", "MWKR"]
    if due_dates:
        rules += ["EDD", "MS", "CR", "MOD", "ATC", "COVERT"]
    if weighted:
        rules += ["WSPT", "WMOD", "WATC", "WCOVERT"] if due_dates else ["WSPT"]
    pairs = {f"CT + {name}": ["CT", name] for name in rules}
    if changeovers:
        pairs["CT + least changeover"] = ["CT", "SET"]
    return pairs | {"ET + SPT": ["ET", "SPT"], "EA + FIFO": ["EA", "FIFO"]}
