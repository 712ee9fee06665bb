"""The arc-routing simulator as compiled loops: the yardstick for the JAX version.

It is the same algorithm on the same tables. Its interpreter takes one instruction for all tasks at
a time, in loops that LLVM vectorises, and nothing is allocated after the start.
"""

import numba
import numpy as np

from bertgp_jax.domains.arcs.network import Network
from bertgp_jax.genomes.tree.tree import Tree

# The registers of the terminals, in the order of `TERMINALS`.
CFH, CFD, CTD, CR, SC, DC, DEM, RQ, FULL, FRT, FUT, CTT1, DEM1, CFR1 = range(14)
F = np.float32
compiled = numba.njit(error_model="numpy", boundscheck=False, nogil=True)


@compiled
def _assemble(tokens, values, code, registers):  # type: ignore[no-untyped-def]
    """Fills `code`, and gives every function node and constant a register of its own."""
    stack, top, count, free = np.empty(len(tokens), np.int64), 0, 0, 14
    for i in range((tokens != 0).sum() - 1, -1, -1):
        if tokens[i] >= 16:
            top -= 2
            code[count] = tokens[i] - 16, free, stack[top + 1], stack[top]
            count += 1
        stack[top] = tokens[i] - 2
        if tokens[i] == 1 or tokens[i] >= 16:
            registers[free], stack[top] = values[i], free
            free += 1
        top += 1
    return count, stack[0]


@numba.njit(error_model="numpy", boundscheck=False, inline="always")
def _score(code, count, r):  # type: ignore[no-untyped-def]
    for i in range(count):
        opcode, out, a, b = code[i, 0], r[code[i, 1]], r[code[i, 2]], r[code[i, 3]]
        if opcode == 0:
            for t in range(len(out)):
                out[t] = a[t] + b[t]
        elif opcode == 1:
            for t in range(len(out)):
                out[t] = a[t] - b[t]
        elif opcode == 2:
            for t in range(len(out)):
                out[t] = a[t] * b[t]
        elif opcode == 3:
            for t in range(len(out)):
                out[t] = F(1) if b[t] == 0 else a[t] / b[t]
        elif opcode == 4:
            for t in range(len(out)):
                out[t] = a[t] if (a[t] > b[t]) | (a[t] != a[t]) else b[t]
        else:
            for t in range(len(out)):
                out[t] = a[t] if (a[t] < b[t]) | (a[t] != a[t]) else b[t]


@compiled
def _day(code, count, result, r, day, tables, streets, depot, vehicles, capacity):  # type: ignore[no-untyped-def]
    neighbour, via, home, to_task, nearest, start, end, street, cost, demand, _, _ = tables
    none = len(start)
    clock, load, left = np.zeros(vehicles, F), np.zeros(vehicles, F), np.zeros(vehicles, F)
    place, task = np.full(vehicles, depot), np.full(vehicles, none)
    homeward, is_open = np.zeros(vehicles, np.bool_), np.arange(none) < 2 * streets
    is_done = np.arange(none // 2 + 1) >= streets
    is_done[-1] = False
    pointer, near = np.zeros(none, np.int64), np.full(none, -1)
    untaken, uncompleted, total, done = streets, streets, F(0), -1
    while True:
        for t in range(2 * streets if done > -2 else 0):
            if near[t] == done and is_open[t]:
                row = nearest[end[t]]
                while is_done[row[pointer[t]] // 2] or row[pointer[t]] // 2 == t // 2:
                    pointer[t] += 1
                found = row[pointer[t]]
                near[t] = found // 2
                r[CTT1, t] = to_task[end[t], found] if found < none else 0
                r[DEM1, t] = demand[found] if found < none else 0
        k, done = clock.argmin(), -2
        if clock[k] == np.inf:
            return total
        here = place[k]
        if here == depot:
            load[k], homeward[k] = 0, False
        room = capacity - load[k]
        if task[k] == none and not homeward[k] and untaken:
            rival = r[CFR1]
            rival[:] = np.inf
            for other in range(vehicles):
                if other != k:
                    theirs = to_task[end[task[other]] if task[other] < none else depot]
                    for t in range(none):
                        fits = (load[other] + demand[t] <= capacity) & (theirs[t] < rival[t])
                        rival[t] = theirs[t] if fits else rival[t]
            for t in range(none):
                rival[t] = r[CFD, t] if rival[t] == np.inf else rival[t]
                r[CFH, t] = to_task[here, t]
            r[CR], r[RQ], r[FULL] = home[here], room, load[k] / capacity
            r[FRT], r[FUT] = F(uncompleted) / F(streets), F(untaken) / F(streets)
            _score(code, count, r)
            scores, least, chosen = r[result], F(np.inf), none
            for t in range(2 * streets):
                if (scores[t] < least or chosen == none) and is_open[t] and demand[t] <= room:
                    chosen, least = t, scores[t] if scores[t] == scores[t] else F(np.inf)
            if chosen < none:
                task[k], left[k], untaken = chosen, 1, untaken - 1
                is_open[chosen] = is_open[chosen ^ 1] = False
        own = task[k]
        if own == none and here == depot:
            total, clock[k] = total + clock[k], np.inf
            continue
        homeward[k] |= own == none
        goal = depot if homeward[k] else start[own]
        if homeward[k] or here != goal:
            place[k] = neighbour[here, goal]
            clock[k] += day[0, via[here, goal]]
            continue
        wanted = day[1, street[own]]
        fails = left[k] * wanted > room
        share = room / wanted if fails else left[k]
        clock[k] += share * cost[own] + (F(1) - share) * day[0, street[own]]
        place[k], left[k], homeward[k] = end[own], left[k] - share, fails
        load[k] = capacity if fails else load[k] + share * wanted
        if not fails:
            done, task[k], uncompleted = own // 2, none, uncompleted - 1
            is_done[done] = True


@compiled
def _costs(tokens, values, days, tables, streets, depot, vehicles, capacity):  # type: ignore[no-untyped-def]
    costs = np.empty((len(tokens), len(days)), F)
    code = np.empty((tokens.shape[1], 4), np.int64)
    r = np.zeros((14 + tokens.shape[1], len(tables[5])), F)
    r[SC], r[DC], r[DEM], r[CFD], r[CTD] = tables[8], tables[8], tables[9], tables[10], tables[11]
    for i in range(len(tokens)):
        count, result = _assemble(tokens[i], values[i], code, r)
        for j in range(len(days)):
            fleet = streets, depot, vehicles, capacity
            costs[i, j] = _day(code, count, result, r, days[j], tables, *fleet)
    return costs


def total_costs(network: Network, genomes: Tree, days: np.ndarray) -> np.ndarray:
    """Returns the `[P, days]` costs of NumPy genomes over all terminals and the usual functions."""
    kinds = {"f": F, "u": np.int32}
    tables = tuple(np.ascontiguousarray(x, kinds[x.dtype.kind]) for x in network.tables)
    fleet = len(network.required), network.depot, network.vehicles, F(network.capacity)
    tokens, values = (np.ascontiguousarray(x[:, 0]) for x in (genomes.tokens, genomes.values))
    return _costs(tokens, values, days, tables, *fleet)
