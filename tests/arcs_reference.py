"""Arc routing in plain Python, written for clarity and sharing no code with the package."""

import itertools
import math
from types import SimpleNamespace

from tests.reference import value

TERMINALS = "CFH CFD CTD CR SC DC DEM RQ FULL FRT FUT CTT1 DEM1 CFR1".split()  # noqa: SIM905


def drive(junctions, streets, depot, vehicles, capacity, day, policy):
    """Each vehicle's (from, to, served, clock). A street is (u, v, cost, demand)."""
    d = {(a, b): 0 if a == b else math.inf for a in range(junctions) for b in range(junctions)}
    for u, v, cost, _ in streets:
        d[u, v] = d[v, u] = min(d[u, v], cost)
    for k, a, b in itertools.product(range(junctions), repeat=3):
        d[a, b] = min(d[a, b], d[a, k] + d[k, b])
    both_ways = [(i, *way) for i, (u, v, *_) in enumerate(streets) for way in ((u, v), (v, u))]
    tasks = [task for task in both_ways if streets[task[0]][3] > 0]
    untaken, uncompleted = {task[0] for task in tasks}, {task[0] for task in tasks}
    fleet = [
        SimpleNamespace(at=depot, clock=0, load=0, task=None, home=False, out=True, legs=[])
        for _ in range(vehicles)
    ]

    def score(me, task):
        i, u, v = task
        _, _, cost, demand = streets[i]
        later = [other for other in tasks if other[0] in uncompleted - {i}]
        nearest = min(later, key=lambda other: d[v, other[1]], default=None)
        rivals = [x for x in fleet if x is not me and x.load + demand <= capacity]
        values = [d[me.at, u], d[depot, u], d[v, depot], d[me.at, depot], cost, cost, demand]
        values += [capacity - me.load, me.load / capacity]
        values += [2 * len(uncompleted) / len(tasks), 2 * len(untaken) / len(tasks)]
        values += [d[v, nearest[1]], streets[nearest[0]][3]] if nearest else [0, 0]
        values += [min((d[x.task[2] if x.task else depot, u] for x in rivals), default=values[1])]
        result = value(policy, dict(zip(TERMINALS, values, strict=True)))
        return math.inf if math.isnan(result) else result

    while me := min((x for x in fleet if x.out), key=lambda x: x.clock, default=None):
        if me.at == depot:
            me.load, me.home = 0, False
        if not me.task and not me.home:
            fitting = [
                x for x in tasks if x[0] in untaken and streets[x[0]][3] <= capacity - me.load
            ]
            if fitting:
                me.task, me.left = min(fitting, key=lambda task: score(me, task)), 1
                untaken.remove(me.task[0])
            elif me.at == depot:
                me.out = False
                continue
            else:
                me.home = True
        goal, share = depot if me.home else me.task[1], 0
        if me.home or me.at != goal:
            ways = [(v, i) for i, u, v in both_ways if u == me.at]
            to, i = min((v, i) for v, i in ways if streets[i][2] + d[v, goal] == d[me.at, goal])
        else:
            (i, _, to), demand = me.task, day[1][me.task[0]]
            if me.left * demand > capacity - me.load:
                share = (capacity - me.load) / demand
                me.load, me.left, me.home = capacity, me.left - share, True
            else:
                share, me.load, me.task = me.left, me.load + me.left * demand, None
                uncompleted.remove(i)
        me.clock += share * streets[i][2] + (1 - share) * day[0][i]
        me.legs.append((me.at, to, share, me.clock))
        me.at = to
    return [x.legs for x in fleet]
