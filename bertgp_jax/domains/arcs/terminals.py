"""What a policy is told of each task, and the path-scanning policies."""

from typing import NamedTuple

UNITS = ("cost", "demand")
_COST, _DEMAND, _SHARE = (1.0, 0.0), (0.0, 1.0), (0.0, 0.0)


class Terminal(NamedTuple):
    """A terminal's meaning, its exponents of `UNITS`, and the signs that it can take."""

    meaning: str
    dimension: tuple[float, float]
    signs: str = "0+"


TERMINALS = {
    "CFH": Terminal("the cost from here to the street's start", _COST),
    "CFD": Terminal("the cost from the depot to its start", _COST),
    "CTD": Terminal("the cost from its end to the depot", _COST),
    "CR": Terminal("the cost from here to the depot", _COST),
    "SC": Terminal("the cost to serve it", _COST, "+"),
    "DC": Terminal("the listed cost to travel it", _COST, "+"),
    "DEM": Terminal("its listed demand", _DEMAND, "+"),
    "RQ": Terminal("the vehicle's room", _DEMAND, "+"),
    "FULL": Terminal("the share of the vehicle that is full", _SHARE),
    "FRT": Terminal("the share of the streets that are not completed", _SHARE, "+"),
    "FUT": Terminal("the share of the streets that no vehicle has taken", _SHARE, "+"),
    "CTT1": Terminal("the cost from its end to the nearest other uncompleted street", _COST),
    "DEM1": Terminal("that street's listed demand", _DEMAND),
    "CFR1": Terminal("the least cost to its start for another vehicle with room", _COST),
}
LOOKING_AHEAD = frozenset(("CTT1", "DEM1"))
"""The terminals that the simulator keeps up to date only for a policy that may read them."""

NAMED_POLICIES = {
    "PS1": "10000 * CFH - CTD",
    "PS2": "10000 * CFH + CTD",
    "PS3": "10000 * CFH - DEM / SC",
    "PS4": "10000 * CFH + DEM / SC",
    "PS5": "10000 * CFH + if(0.5 - FULL, 0 - CTD, CTD)",
}
"""Path scanning: the nearest street, with five ways to break a tie."""
