"""The shop floor in plain Python, which looks for each next event afresh."""

import dataclasses
import math
import statistics

from bertgp_jax.domains.jobshop.model.floor import Site
from bertgp_jax.domains.jobshop.model.pauses import Pause, Pauses
from tests.reference import value


def random_site(rng, jobs, machines):
    """With whole numbers, so that events tie. A job that is under way loses its other machines."""
    count, running = sum(len(job.operations) for job in jobs), {}
    if jobs[0].release == 0:
        del jobs[0].operations[0][1:]
        running[jobs[0].operations[0][0][0]] = 0
    edges = [sorted(rng.sample(range(30), 6)) for _ in range(machines)]
    kinds, places = range(1, 3), range(machines)
    return Site(
        closures={m: [*zip(own[::2], own[1::2], strict=True)] for m, own in enumerate(edges)},
        families=[2, *(rng.randint(0, 2) for _ in range(count - 1))],
        changeovers={(m, a, b): rng.randint(0, 2) for m in (None, 0) for a in kinds for b in kinds},
        moves=[rng.choice([0, 0, 1]) for _ in range(count)],
        transport={(a, b): rng.randint(0, 2) for a in places for b in places},
        running=running,
    )


def with_pauses(rng, jobs, site):
    """Five nights of random lengths. A release or due date at one lies anywhere in it."""
    periods, cut = [], 0
    for worked in sorted(rng.sample(range(16), 5)):
        length = rng.randint(1, 4)
        periods.append(Pause(worked, worked + cut, worked + cut + length))
        cut += length
    lengths = {x.worked: x.end - x.start for x in periods}
    into = [tuple(rng.randint(0, lengths.get(x, 0)) for x in job[1:3]) for job in jobs]
    return dataclasses.replace(site, pauses=Pauses(periods, into))


def on_clock(site, time, is_end=True):
    periods = site.pauses.periods if site.pauses else ()
    passed = (x for x in periods if x.worked < time or (x.worked == time and not is_end))
    return time + sum(x.end - x.start for x in passed)


def arrival(site, start, end, delay):
    """The working time after a delay on the clock."""
    time = on_clock(site, end, end > start) + delay
    periods = site.pauses.periods if site.pauses else ()
    return time - sum(max(min(x.end, time) - x.start, 0) for x in periods)


def on_the_clock(jobs, site, plan):
    """Each job's completion, release and due date."""
    last, found = -1, []
    for j, job in enumerate(jobs):
        last += len(job.operations)
        _, start, end = plan[last]
        into = site.pauses.into[j] if site.pauses else (0, 0)
        dates = (on_clock(site, x) + by for x, by in zip(job[1:3], into, strict=True))
        found.append((on_clock(site, end, end > start) + site.move(last), *dates))
    return found


def simulate(jobs, machines, site, routing, sequencing):
    """Each operation's [machine, start, end], for rules on the terminals that a floor changes."""
    steps = [(j, step) for j, job in enumerate(jobs) for step in job.operations]
    firsts = [k for k, (j, _) in enumerate(steps) if not k or steps[k - 1][0] != j]
    plan = {k: [m, 0, steps[k][1][0][1]] for m, k in site.running.items()}
    running, latest, opens = dict(site.running), dict(site.running), [0] * machines
    queues, travelling, now = [[] for _ in range(machines)], [], 0
    closures = sorted((a, m, b) for m, own in site.closures.items() for a, b in own)
    releases = [(jobs[j].release, k) for j, k in enumerate(firsts) if k not in plan]

    def score(rule, k, m, ready, origin=None):
        ended = max(plan[latest[m]][2] if m in latest else 0, opens[m])
        inputs = {"PT": dict(steps[k][1])[m], "MWT": now - ended, "OWT": now - ready}
        inputs |= {"WIQ": sum(dict(steps[x][1])[m] for x, _ in queues[m])}
        inputs |= {"SET": site.changeover(m, latest.get(m), k)}
        inputs |= {"TRT": site.transport.get((origin, m), 0)}
        job = jobs[steps[k][0]]
        left = [step for j, step in steps[k:] if j == steps[k][0]]
        work = sum(statistics.median(time for _, time in step) for step in left)
        inputs |= {"W": job.weight, "WKR": work, "SLACK": job.due - now - work}

        def takes(x):
            return dict(steps[x][1])[m] + site.changeover(m, latest.get(m), x)

        def slack(x, travel=0):
            own = [y for y in range(x, len(steps)) if steps[y][0] == steps[x][0]]
            later = sum(min(t for _, t in steps[y][1]) for y in own[1:]) + sum(map(site.move, own))
            return jobs[steps[x][0]].due - max(ended, now + travel) - takes(x) - later

        harm = sum(max(takes(k) - max(slack(x), 0), 0) for x, _ in queues[m] if x != k)
        return value(rule, inputs | {"MSL": slack(k, inputs["TRT"]), "HARM": harm})

    def route(k, origin=None):
        m = min((m for m, _ in steps[k][1]), key=lambda m: score(routing, k, m, now, origin))
        delay = 0 if origin is None else site.move(k - 1) + site.transport.get((origin, m), 0)
        if delay:
            travelling.append((arrival(site, *plan[k - 1][1:], delay), k, m))
        else:
            queues[m].append((k, now))

    def pick(m):
        if queues[m] and now >= opens[m]:
            k, _ = entry = min(queues[m], key=lambda x: (score(sequencing, x[0], m, x[1]), x[0]))
            queues[m].remove(entry)
            plan[k] = [m, now, now + dict(steps[k][1])[m] + site.changeover(m, latest.get(m), k)]
            running[m] = latest[m] = k

    while running or releases or travelling or any(queues):
        idle = (m for m in range(machines) if queues[m] and m not in running)
        events = [(a, 0, m) for a, m, _ in closures[:1]]
        events += [(plan[k][2], 1, m) for m, k in running.items()]
        events += [(time, 2, k) for time, k in releases] + [(x[0], 3, x[1]) for x in travelling]
        now, kind, which = min(events + [(max(now, opens[m]), 4, m) for m in idle])
        if kind == 0:
            opens[which] = closures.pop(0)[2]
            if which in running and plan[running[which]][2] > now:
                plan[running[which]][2] += opens[which] - now
        elif kind == 1:
            k = running.pop(which)
            pick(which)
            if k + 1 not in (*firsts, len(steps)):
                route(k + 1, which)
        elif kind == 2:
            route(releases.pop(0)[1])
        elif kind == 3:
            travelling.remove(entry := min(travelling))
            queues[entry[2]].append((which, now))
        else:
            pick(which)
    return [plan.get(k, [-1, math.nan, math.nan]) for k in range(len(steps))]
