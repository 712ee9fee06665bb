"""The simulator as scalar compiled code: the yardstick for the JAX version.

It is the same model with the usual tricks of a fast interpreter: register instructions for
function nodes only, terminals that a decision shares loaded once, no rule call for a lone
candidate, no bounds checks and no allocation in the event loop. Keep it frozen, so that the
ratios in docs/performance.md stay comparable.
"""

import numba
import numpy as np

from bertgp_jax.domains.jobshop.instance import Instance
from bertgp_jax.genomes.tree.tree import Tree

# The registers of the terminals, in the order of `TERMINALS`.
NIQ, WIQ, MWT, PT, NPT, OWT, WKR, NOR, SLACK, TIS, W = range(11)
TERMINALS = 11
F = np.float32
compiled = numba.njit(error_model="numpy", boundscheck=False, nogil=True)
inlined = numba.njit(error_model="numpy", boundscheck=False, inline="always")


@compiled
def _assemble(tokens, values, first_function, code, registers, free):  # type: ignore[no-untyped-def]
    """Fills `code`; every function node and constant gets its own register from `free` on."""
    stack = np.empty(len(tokens), np.uint16)
    top = count = 0
    for i in range(len(tokens) - 1, -1, -1):
        token = tokens[i]
        if token == 0:
            continue
        if token >= first_function:
            top -= 2
            code[count, 0], code[count, 1] = token - first_function, free
            code[count, 2], code[count, 3] = stack[top + 1], stack[top]
            count += 1
        if token == 1 or token >= first_function:
            registers[free] = values[i]
            stack[top] = free
            free += 1
        else:
            stack[top] = token - 2
        top += 1
    return count, stack[0], free


@inlined
def _score(code, count, result, registers):  # type: ignore[no-untyped-def]
    for i in range(count):
        opcode, a, b = code[i, 0], registers[code[i, 2]], registers[code[i, 3]]
        if opcode == 0:
            value = a + b
        elif opcode == 1:
            value = a - b
        elif opcode == 2:
            value = a * b
        elif opcode == 3:
            value = F(1) if b == 0 else a / b
        elif opcode == 4:
            value = a if (a > b) | (a != a) else b
        else:
            value = a if (a < b) | (a != a) else b
        registers[code[i, 1]] = value
    value = registers[result]
    return value if value == value else F(np.inf)


@compiled
def _simulate(tokens, values, first_function, shop, machine_count, flowtime, limit):  # type: ignore[no-untyped-def]
    release, due, weight, counted, first, job_of, candidates, machines, times, npt, wkr, nor = shop
    length = tokens.shape[1]
    r = np.zeros(TERMINALS + 2 * length, F)
    routing, sequencing = np.empty((length, 4), np.uint16), np.empty((length, 4), np.uint16)
    n_route, route_at, free = _assemble(tokens[0], values[0], first_function, routing, r, TERMINALS)
    n_pick, pick_at, _ = _assemble(tokens[1], values[1], first_function, sequencing, r, free)

    finish, busy_until = np.full(machine_count, np.inf, F), np.zeros(machine_count, F)
    work, queued = np.zeros(machine_count, F), np.zeros(machine_count, np.uint32)
    running = np.zeros(machine_count, np.uint32)
    queue = np.empty((machine_count, limit + 1), np.uint32)
    queue_time, ready = np.empty(queue.shape, F), np.empty(queue.shape, F)
    left, released, waiting, now, total = counted.sum(), 0, 0, F(0), F(0)

    while left:
        m, soonest = np.uint32(0), finish[0]
        for k in range(1, machine_count):
            if finish[k] < soonest:
                m, soonest = np.uint32(k), finish[k]
        arrival = release[released] if released < len(release) else F(np.inf)
        picks, routes, op = True, False, np.uint32(0)
        if waiting and min(soonest, arrival) > now:
            m = np.uint32(0)
            while finish[m] < np.inf or not queued[m]:
                m = np.uint32(m + 1)
            waiting -= 1
        elif soonest <= arrival:
            now, op, finish[m] = soonest, running[m], np.inf
            if nor[op]:
                routes, op = True, np.uint32(op + 1)
            elif counted[job_of[op]]:
                job = job_of[op]
                total += now - release[job] if flowtime else max(now - due[job], F(0))
                left -= 1
        else:
            now, picks, routes, op = arrival, False, True, first[released]
            released += 1

        if picks and queued[m]:
            n, best, lowest = queued[m], np.uint32(0), F(np.inf)
            if n > 1:
                r[NIQ], r[WIQ], r[MWT] = n, work[m], now - busy_until[m]
                for i in range(n):
                    o = queue[m, i]
                    job = job_of[o]
                    r[PT], r[OWT] = queue_time[m, i], now - ready[m, i]
                    r[NPT], r[WKR], r[NOR], r[W] = npt[o], wkr[o], nor[o], weight[job]
                    r[SLACK], r[TIS] = due[job] - now - wkr[o], now - release[job]
                    score = _score(sequencing, n_pick, pick_at, r)
                    if score < lowest or (score == lowest and o < queue[m, best]):
                        best, lowest = np.uint32(i), score
            last = np.uint32(n - 1)
            running[m], queued[m] = queue[m, best], last
            finish[m] = busy_until[m] = now + queue_time[m, best]
            work[m] = work[m] - queue_time[m, best] if last else F(0)
            queue[m, best], queue_time[m, best] = queue[m, last], queue_time[m, last]
            ready[m, best] = ready[m, last]

        if routes:
            best, lowest = np.uint32(0), F(np.inf)
            if candidates[op] > 1:
                job = job_of[op]
                r[NPT], r[WKR], r[NOR], r[W], r[OWT] = npt[op], wkr[op], nor[op], weight[job], 0
                r[SLACK], r[TIS] = due[job] - now - wkr[op], now - release[job]
                for i in range(candidates[op]):
                    m = machines[op, i]
                    r[NIQ], r[WIQ], r[MWT] = queued[m], work[m], now - busy_until[m]
                    r[PT] = times[op, i]
                    score = _score(routing, n_route, route_at, r)
                    if score < lowest:
                        best, lowest = np.uint32(i), score
            m = machines[op, best]
            n = queued[m]
            if n == limit:
                return F(np.inf)
            waiting += n == 0 and finish[m] == np.inf
            queue[m, n], queue_time[m, n], ready[m, n] = op, times[op, best], now
            queued[m] += 1
            work[m] += times[op, best]
    return total / F(counted.sum()) if flowtime else total


@compiled
def _population(tokens, values, first_function, shop, machine_count, flowtime, limit):  # type: ignore[no-untyped-def]
    out = np.empty(len(tokens), F)
    for i in range(len(tokens)):
        out[i] = _simulate(
            tokens[i], values[i], first_function, shop, machine_count, flowtime, limit
        )
    return out


def evaluate(
    genomes: Tree, instances: Instance, terminals: int, flowtime: bool, queue_limit: int | None
) -> np.ndarray:
    """Returns the `[P, instances]` mean flowtime or total tardiness, for the paper's functions."""
    fields = (
        *("release", "due", "weight", "counted", "first_operation", "job", "candidates"),
        *("machines", "times", "next_time", "work_remaining", "operations_after"),
    )
    arrays = [np.asarray(getattr(instances, field)) for field in fields]
    tokens, values = np.asarray(genomes.tokens), np.asarray(genomes.values)
    limit = queue_limit or arrays[0].shape[1]
    columns = [
        _population(tokens, values, 2 + terminals, shop, instances.machine_count, flowtime, limit)
        for shop in zip(*arrays, strict=True)
    ]
    return np.stack(columns, axis=1)
