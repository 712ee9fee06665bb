"""Draws routes. No file has coordinates, so the map keeps the distances as well as a plane can."""

import itertools
from typing import Any

import numpy as np

from bertgp_jax.domains.arcs.network import Network
from bertgp_jax.domains.arcs.routes import Routes
from bertgp_jax.io.pages import render

SIDE, MARGIN = 400, 22
_ROUNDS = 60


def page(routes: Routes, formula: str, day: str | None) -> str:
    return render("domains/arcs/templates/routes.html", formula=formula, day=day, **values(routes))


def values(routes: Routes) -> dict[str, Any]:
    """For the template `maps.html`."""
    network, points = routes.network, layout(routes.network)
    vehicles = []
    for facts, legs in zip(routes.summary(), routes.by_vehicle.values(), strict=True):
        stretches = [
            (is_served, [(own := [*group])[0].start, *(leg.end for leg in own)])
            for is_served, group in itertools.groupby(legs, lambda leg: leg.served > 0)
        ]
        vehicles.append(facts | {"legs": legs, "stretches": stretches})
    streets = [street for street in network.streets if street.start in points]
    drawn = {"points": points, "streets": streets, "side": SIDE, "vehicles": vehicles}
    return {"network": network, "total_cost": routes.total_cost, **drawn}


def layout(network: Network) -> dict[int, tuple[float, float]]:
    """Of the junctions that can be reached: classical scaling, then stress majorisation."""
    reached = np.flatnonzero(np.isfinite(network.distances[network.depot]))
    wanted, count = network.distances[np.ix_(reached, reached)], len(reached)
    wanted = wanted / (wanted.max() or 1)
    squares = wanted**2 - (wanted**2).mean(axis=0)
    sizes, axes = np.linalg.eigh(-0.5 * (squares - squares.mean(axis=1, keepdims=True)))
    points = np.random.default_rng(0).normal(0, 1e-3, (count, 2))  # it parts twins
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
