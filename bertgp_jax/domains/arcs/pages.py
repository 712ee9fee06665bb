"""Draws routes. No file has coordinates, so the map keeps the distances as well as a plane can."""

import dataclasses
import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from bertgp_jax.domains.arcs.network import Network
from bertgp_jax.domains.arcs.routes import Leg, Routes
from bertgp_jax.io.pages import render

SIDE, MARGIN, BEND = 400, 22, 24
_ROUNDS = 60


def page(routes: Routes, formula: str, day: str | None) -> str:
    """Renders the HTML page of a day's routes under the policy `formula`."""
    return render("domains/arcs/templates/routes.html", formula=formula, day=day, **values(routes))


def values(routes: Routes) -> dict[str, Any]:
    """The values that the template `maps.html` needs to draw the routes."""
    network, points = routes.network, layout(routes.network)
    between: dict[frozenset[int], list[int]] = {}
    for i, street in enumerate(network.streets):
        between.setdefault(frozenset(street[:2]), []).append(i)
    parallel = {i: k for own in between.values() if len(own) > 1 for k, i in enumerate(own)}

    def path(street: int, start: int, end: int) -> str:
        bend = parallel.get(street, 0)
        return _path(points[start], points[end], -bend if start > end else bend)

    vehicles = [
        facts | {"legs": legs, "stretches": stretches(network, legs, parallel)}
        for facts, legs in zip(routes.summary(), routes.by_vehicle.values(), strict=True)
    ]
    streets = [path(i, *x[:2]) for i, x in enumerate(network.streets) if {*x[:2]} <= points.keys()]
    drawn = {"points": points, "streets": streets, "side": SIDE, "vehicles": vehicles, "path": path}
    return {"network": network, "total_cost": routes.total_cost, **drawn}


class Stretch(NamedTuple):
    """One instruction to a driver."""

    action: str  # Drive, Serve or Unload
    text: str


def stretches(network: Network, legs: Sequence[Leg], parallel: Collection[int]) -> list[Stretch]:
    """A vehicle's route in words. A street served in part, or one of `parallel`, stands alone."""
    found: list[Stretch] = []
    goes_on, begun = False, set[int]()
    for leg in legs:
        action, street = "Serve" if leg.served else "Drive", network.streets[leg.street]
        start, end = network.names[leg.start], network.names[leg.end]
        share, which = "", ""
        if 0 < leg.served < 1:
            percent = min(max(round(100 * leg.served), 1), 99)
            share = f"another {percent}% of " if leg.street in begun else f"{percent}% of "
            begun.add(leg.street)
        if leg.street in parallel:
            which = f" (the street of line {street.line}, which costs {street.cost:g})"
        if goes_on and found[-1].action == action and not (share or which):
            found[-1] = Stretch(action, f"{found[-1].text} → {end}")
        else:
            found.append(Stretch(action, f"{share}{start} → {end}{which}"))
        goes_on = not (share or which)
        if leg.end == network.depot and leg.load:
            found.append(Stretch("Unload", f"{leg.load:,.6g} at {end}"))
    return found


def _path(start: tuple[float, float], end: tuple[float, float], bend: int) -> str:
    """A street in SVG: a line, a ring, or for a parallel street an arc to one side."""
    (x, y), (u, v) = start, end
    if start == end:
        radius = 7 + 3 * abs(bend)
        return f"M{x} {y}a{radius} {radius} 0 1 1 0.1 0"
    if not bend:
        return f"M{x} {y}L{u} {v}"
    aside = BEND * bend / math.dist(start, end)
    return (
        f"M{x} {y}Q{(x + u) / 2 + aside * (v - y):.1f} {(y + v) / 2 - aside * (u - x):.1f} {u} {v}"
    )


def layout(network: Network) -> dict[int, tuple[float, float]]:
    """Positions the junctions connected to the depot: classical scaling, then stress majorisation.

    The map takes no account of one-way streets.
    """
    both_ways = [x._replace(cost=min(x.costs), reverse_cost=None) for x in network.streets]
    distances = dataclasses.replace(network, streets=both_ways).distances
    reached = np.flatnonzero(np.isfinite(distances[network.depot]))
    wanted, count = distances[np.ix_(reached, reached)], len(reached)
    wanted = wanted / (wanted.max() or 1)
    squares = wanted**2 - (wanted**2).mean(axis=0)
    sizes, axes = np.linalg.eigh(-0.5 * (squares - squares.mean(axis=1, keepdims=True)))
    points = np.random.default_rng(0).normal(0, 1e-3, (count, 2))  # separates equal points
    points[:, : min(count, 2)] += axes[:, :-3:-1] * np.sqrt(np.maximum(sizes[:-3:-1], 0))
    weights = 1 / np.where(wanted > 0, wanted, np.inf)
    for _ in range(_ROUNDS if count > 1 else 0):
        gaps = points[:, None] - points
        pull = weights * wanted / np.maximum(np.linalg.norm(gaps, axis=2), 1e-9)
        aim = weights @ points + np.einsum("ij,ijk->ik", pull, gaps)
        points = (points + aim / weights.sum(axis=1, keepdims=True)) / 2
    points -= (points.min(axis=0) + points.max(axis=0)) / 2
    points = SIDE / 2 + points * (SIDE / 2 - MARGIN) / (abs(points).max() or 1)
    return dict(zip(reached.tolist(), map(tuple, points.round(1).tolist()), strict=True))
