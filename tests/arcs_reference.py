"""Arc routing in plain Python, written for clarity and sharing no code with the package."""

import itertools
import math
from types import SimpleNamespace

from tests.reference import value

TERMINALS = "CFH CFD CTD CR SC DC DEM RQ FULL FRT FUT CTT1 DEM1 CFR1".split()  # noqa: SIM905


def drive(junctions, streets, depot, vehicles, capacity, day, policy):
    """Each vehicle's (from, to, served, clock). A street is (u, v, cost, demand, cost back).

    The cost back is infinite for a one-way street. A day's third row has its own costs back.
    """
    d = {(a, b): 0 if a == b else math.inf for a in range(junctions) for b in range(junctions)}
    both_ways = []  # (street, from, to, listed cost, the day's cost)
    for i, (u, v, cost, _, back) in enumerate(streets):
        both_ways.append((i, u, v, cost, day[0][i]))
        if back < math.inf:
            both_ways.append((i, v, u, back, day[2 if len(day) > 2 and u != v else 0][i]))
    for _, u, v, cost, _ in both_ways:
        d[u, v] = min(d[u, v], cost)
    for k, a, b in itertools.product(range(junctions), repeat=3):
        d[a, b] = min(d[a, b], d[a, k] + d[k, b])
    tasks = [task for task in both_ways if streets[task[0]][3] > 0]
    untaken, uncompleted = {task[0] for task in tasks}, {task[0] for task in tasks}
    required, limit = len(untaken), capacity + 1e-9  # 1.1 + 2.2 fits into 3.3
    fleet = [
        SimpleNamespace(at=depot, clock=0, load=0, task=None, home=False, out=True, legs=[])
        for _ in range(vehicles)
    ]

    def score(me, task):
        i, u, v, cost, _ = task
        demand = streets[i][3]
        later = [other for other in tasks if other[0] in uncompleted - {i}]
        nearest = min(later, key=lambda other: d[v, other[1]], default=None)
        rivals = [x for x in fleet if x is not me and x.load + demand <= limit]
        values = [d[me.at, u], d[depot, u], d[v, depot], d[me.at, depot], cost, cost, demand]
        values += [capacity - me.load, me.load / capacity]
        values += [len(uncompleted) / required, len(untaken) / required]
        values += [d[v, nearest[1]], streets[nearest[0]][3]] if nearest else [0, 0]
        values += [min((d[x.task[2] if x.task else depot, u] for x in rivals), default=values[1])]
        result = value(policy, dict(zip(TERMINALS, values, strict=True)))
        return math.inf if math.isnan(result) else result

    while me := min((x for x in fleet if x.out), key=lambda x: x.clock, default=None):
        if me.at == depot:
            me.load, me.home = 0, False
        if not me.task and not me.home:
            fitting = [x for x in tasks if x[0] in untaken and streets[x[0]][3] <= limit - me.load]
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
            ways = [x for x in both_ways if x[1] == me.at]
            shortest = [x for x in ways if x[3] + d[x[2], goal] == d[me.at, goal]]
            _, _, to, cost, travel = min(shortest, key=lambda x: (x[2], x[0]))
        else:
            (i, _, to, cost, travel), demand = me.task, day[1][me.task[0]]
            if me.left * demand > limit - me.load:
                share = (capacity - me.load) / demand
                me.load, me.left, me.home = capacity, me.left - share, True
            else:
                share, me.load, me.task = me.left, me.load + me.left * demand, None
                uncompleted.remove(i)
        me.clock += share * cost + (1 - share) * travel
        me.legs.append((me.at, to, share, me.clock))
        me.at = to
    return [x.legs for x in fleet]
