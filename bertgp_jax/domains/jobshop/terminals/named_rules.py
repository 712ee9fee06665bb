"""The rules that have names, and the two terminals that only they need.

Each is written so that the lowest score wins. docs/method.md gives the sources of the hand-made
ones, and docs/general.md explains the general pairs.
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
"""Further hand-made sequencing rules."""

GENERAL_RULES: Mapping[str, Mapping[str, str]] = {
    "routing": {
        "GENERAL": "EA + PT + SET + LATE + IHARM + BLK + (EXC + LATE)",
        "GENERAL_FLOW": "BLK + (1.5 * EA + PT + DRAG + BLK) + 5 * SET + TRT",
    },
    "sequencing": {
        "GENERAL": "(PT + 7 * SET) * (APT + SPARE) * (WIQ + SPARE) / W",
        "GENERAL_FLOW": "(PT + (5 * SET + LRW / 4)) / W",
    },
}
"""Evolved on shops of many kinds, for the weighted tardiness and for the weighted flowtime."""
FURTHER_RULES: Mapping[str, Mapping[str, str]] = {
    "routing": GENERAL_RULES["routing"],
    "sequencing": {**RIVALS, **GENERAL_RULES["sequencing"]},
}
"""Each role's named rules beyond the paper's. A plug-in that has one of their words keeps it."""


def general_pairs(due_dates: bool) -> dict[str, list[str]]:
    """The general pairs that a shop can run, by name. `named_pairs` has the hand-made ones."""
    names = ["GENERAL", "GENERAL_FLOW"] if due_dates else ["GENERAL_FLOW"]
    return {name: [name, name] for name in names}


def named_pairs(due_dates: bool, weighted: bool, changeovers: bool) -> dict[str, list[str]]:
    """The pairs of hand-made rules that suit a shop with these features, by a label for each."""
    rules = ["SPT", "FIFO", "MWKR"]
    if due_dates:
        rules += ["EDD", "MS", "CR", "MOD", "ATC", "COVERT"]
    if weighted:
        rules += ["WSPT", "WMOD", "WATC", "WCOVERT"] if due_dates else ["WSPT"]
    pairs = {f"CT + {name}": ["CT", name] for name in rules}
    if changeovers:
        pairs["CT + least changeover"] = ["CT", "SET"]
    return pairs | {"ET + SPT": ["ET", "SPT"], "EA + FIFO": ["EA", "FIFO"]}
