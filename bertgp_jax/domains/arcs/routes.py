"""Each vehicle's route on one day, in float64."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bertgp_jax.backend import runtime
from bertgp_jax.backend.batching import rows
from bertgp_jax.backend.indexing import index, put
from bertgp_jax.backend.programs import Program
from bertgp_jax.domains.arcs.network import Network
from bertgp_jax.domains.arcs.simulator import Crossing, Fleet, Simulator, is_out
from bertgp_jax.genomes.expression import Rules
from bertgp_jax.genomes.primitives import Primitives
from bertgp_jax.genomes.tree import Trees
from bertgp_jax.io.files import csv_text

_CHUNK = 4096
"""The most steps that one call of the compiled simulator records."""


class Leg(NamedTuple):
    """One crossing of a street. Vehicles count from 1, and junctions are the network's numbers."""

    vehicle: int
    start: int
    end: int
    served: float
    clock: float
    street: int
    load: float  # at its end, before any unloading


@dataclasses.dataclass(frozen=True)
class Routes:
    """Every vehicle's route on one day, and the fleet's total cost."""

    network: Network
    legs: list[Leg]  # vehicle by vehicle
    total_cost: float

    @functools.cached_property
    def by_vehicle(self) -> dict[int, list[Leg]]:
        """The legs of each vehicle that leaves the depot."""
        routes: dict[int, list[Leg]] = {}
        for leg in self.legs:
            routes.setdefault(leg.vehicle, []).append(leg)
        return routes

    def summary(self) -> list[dict[str, Any]]:
        """Each vehicle's cost, streets served and trips."""
        return [
            {"vehicle": vehicle, "cost": legs[-1].clock}
            | {"streets_served": round(sum(leg.served for leg in legs), 6)}
            | {"trips": sum(leg.end == self.network.depot for leg in legs)}
            for vehicle, legs in self.by_vehicle.items()
        ]

    def csv(self) -> str:
        """The routes as CSV, with a row for each leg."""
        names, columns = self.network.names, ("vehicle", "from", "to", "served", "end")
        table = ((x.vehicle, names[x.start], names[x.end], x.served, x.clock) for x in self.legs)
        return csv_text([dict(zip(columns, row, strict=True)) for row in table], columns)


def drive(network: Network, day: np.ndarray, primitives: Primitives, rules: Rules) -> Routes:
    """Simulates a policy on one day, and records the routes.

    Args:
        network: The streets and the fleet.
        day: Each street's cost to travel and its demand, in the layout of `Network.listed`.
        primitives: The policy's terminals and functions.
        rules: The policy, as its one rule.
    """
    trees = Trees.for_rules(primitives, [rules])

    @Program
    def go_on(fleet: Fleet, day: Array, genomes: Any) -> tuple[Fleet, Crossing]:
        simulator, (program,) = Simulator(network), trees.assemble(rows(genomes, 0))

        def policy(**values: Array) -> Array:
            return trees.execute(program, [values[name] for name in primitives.terminals])

        def step(carry: tuple[Array, Fleet, Crossing]) -> tuple[Array, Fleet, Crossing]:
            i, fleet, record = carry
            fleet, crossing = simulator.step(fleet, day, policy)
            return i + 1, fleet, jax.tree.map(lambda all_, x: put(all_, x, i), record, crossing)

        kinds: Any = (bool, *[jnp.uint32] * 3, float, float, jnp.uint32, float)
        start = index(0), fleet, Crossing(*(jnp.zeros(_CHUNK, kind) for kind in kinds))
        return lax.while_loop(lambda x: (x[0] < _CHUNK) & is_out(x[1]), step, start)[1:]

    legs: list[Leg] = []
    with runtime.float64():
        fleet, genomes = Program(lambda: Simulator(network).begin())(), trees.encode([rules])
        while np.isfinite(fleet.clock).any():
            fleet, (moved, vehicle, *others) = jax.device_get(go_on(fleet, day, genomes))
            legs += map(Leg, *(column[moved].tolist() for column in (vehicle + 1, *others)))
    return Routes(network, sorted(legs, key=lambda leg: leg.vehicle), float(fleet.total))
