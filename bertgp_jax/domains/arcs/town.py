"""An invented town, for a run without a file."""

import itertools
import math
import random

from bertgp_jax.domains.arcs.network import Network, Street

SIDE = 6


def town() -> Network:
    """An uneven grid with some streets missing, which four vehicles can just serve."""
    draw, streets = random.Random(0).random, []  # Python keeps this one stream stable
    for row, column, across in itertools.product(range(SIDE), range(SIDE), (False, True)):
        here, chance, cost, demand = row * SIDE + column, draw(), draw(), draw()
        is_inside = (column if across else row) < SIDE - 1
        if is_inside and (across or not column or chance < 0.75):
            wanted = math.ceil(12 * demand) if demand > 0.2 else 0
            streets.append(Street(here, here + (1 if across else SIDE), 3 + int(10 * cost), wanted))
    capacity = math.ceil(sum(street.demand for street in streets) / 3.6)
    names = [f"{row}{column + 1}" for row in "ABCDEF" for column in range(SIDE)]
    return Network("the generated town", names, streets, 2 * SIDE + 1, 4, capacity)
