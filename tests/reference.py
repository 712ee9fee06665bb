"""The model in plain Python, written for clarity and sharing no code with the package."""

import math
from statistics import median

from bertgp_jax.domains.jobshop.instance import Job

TERMINALS = ["NIQ", "WIQ", "MWT", "PT", "NPT", "OWT", "WKR", "NOR", "SLACK", "TIS", "W"]


def _extreme(pick):
    return lambda a, b: math.nan if math.isnan(a) or math.isnan(b) else pick(a, b)


FUNCTIONS = {
    "+": (2, lambda a, b: a + b),
    "-": (2, lambda a, b: a - b),
    "*": (2, lambda a, b: a * b),
    "/": (2, lambda a, b: 1.0 if b == 0 else a / b),
    "max": (2, _extreme(max)),
    "min": (2, _extreme(min)),
    "neg": (1, lambda a: -a),
    "abs": (1, abs),
    "if": (3, lambda c, a, b: a if c > 0 else b),
}


def words(rule):
    return rule.replace("(", " ").replace(")", " ").split()


def value(rule, inputs):
    stack = []
    for word in reversed(words(rule)):
        if word in FUNCTIONS:
            arity, function = FUNCTIONS[word]
            stack.append(function(*[stack.pop() for _ in range(arity)]))
        else:
            stack.append(float(inputs.get(word, word)))
    return stack.pop()


def random_rule(rng, depth, functions=tuple(FUNCTIONS)):
    if depth == 1 or rng.random() < 0.15:
        return rng.choice([*TERMINALS, "0", "2", "-0.5"])
    name = rng.choice(functions)
    arguments = [random_rule(rng, depth - 1, functions) for _ in range(FUNCTIONS[name][0])]
    return f"({name} {' '.join(arguments)})"


def random_jobs(rng, jobs, operations, machines, whole):
    """Ragged jobs with revisits; `whole` times bring ties and zeros. The sizes are exact."""
    number = rng.randint if whole else rng.uniform
    cuts = [0, *sorted(rng.sample(range(1, operations), jobs - 1)), operations]
    widths = [machines] + [rng.randint(1, machines) for _ in range(operations - 1)]
    steps = [[(m, number(0, 4)) for m in rng.sample(range(machines), n)] for n in widths]
    releases = sorted(number(0, 6) for _ in range(jobs))
    return [
        Job(steps[a:b], release, release + number(0, 20), rng.choice([1, 2, 4]))
        for a, b, release in zip(cuts, cuts[1:], releases, strict=False)
    ]


def simulate(jobs, machines, routing, sequencing, decisions=None):
    """{(job, operation): (machine, start, end)}; `decisions` collects (role, [terminals])."""
    queues = [[] for _ in range(machines)]  # of (job, operation, time, ready)
    running, last_end, schedule = [None] * machines, [0] * machines, {}
    now = released = 0
    # The extended terminals are slow in long queues, so rules of the usual ones go without.
    sees_others = any(
        callable(rule) or {*filter(str.isupper, words(rule))} - {*TERMINALS}
        for rule in (routing, sequencing)
    )

    def least(j, o):
        return min(t for _, t in jobs[j].operations[o])

    def later(j, o):
        return sum(least(j, k) for k in range(o + 1, len(jobs[j].operations)))

    def backlog(m):
        return max(last_end[m] - now, 0) + sum(entry[2] for entry in queues[m])

    def extended(j, o, time, m):
        def slack(j, o, time, reserve=0.5):
            wait = max(last_end[m] - now, 0)
            return jobs[j].due - now - wait - time - (1 + reserve) * later(j, o)

        def key(j, o, time):
            return jobs[j].due - later(j, o) + time - least(j, o)

        others = [entry[:3] for entry in queues[m] if entry[0] != j]
        risks = {other[0]: max(time - max(slack(*other), 0), 0) for other in others}
        behind = [other for other in others if key(*other) > key(j, o, time)]
        urgent = sum(other[2] for other in others if other not in behind)
        free = max(last_end[m], now)
        ends, routed = free + time, all(entry[0] != j for entry in queues[m])
        lost = held = harmed = 0
        for k, p in filter(None, running):
            for step in jobs[k].operations[p + 1 : p + 2]:
                two, arrival = sorted(step, key=lambda pair: pair[1])[:2], schedule[k, p][2]
                if two[0][0] == m:
                    loss = two[1][1] - two[0][1] if two[1:] else two[0][1]
                    lost += loss
                    held += min(
                        loss, max((now + backlog(m) + time if routed else ends) - arrival, 0)
                    )
                for sign, here in ((1, ends), (-1, free)):
                    end = min(
                        max(here if x == m else now + backlog(x), arrival) + t for x, t in two
                    )
                    harmed += sign * max(end + 1.5 * later(k, p + 1) - jobs[k].due, 0)
        crowd = sum(len(queues[x]) + (last_end[x] > now) for x, _ in jobs[j].operations[o])
        ahead = dict(*jobs[j].operations[o + 1 : o + 2])
        delays = [max(now + backlog(k) - ends, 0) + t - least(j, o + 1) for k, t in ahead.items()]
        return {
            "LRW": later(j, o),
            "MSL": slack(j, o, time, 0),
            "SPARE": max(slack(j, o, time), 0),
            "HARM": sum(max(time - max(slack(*other, 0), 0), 0) for other in others),
            "RISK": sum(risks.values()),
            "WRISK": sum(jobs[k].weight * risk for k, risk in risks.items()),
            "INC": lost,
            "BLK": held,
            "IHARM": harmed,
            "DRAG": (time - least(j, o)) * crowd,
            "EXC": time - least(j, o),
            "NDL": min(delays, default=0),
            "WAH": urgent,
            "LATE": max(urgent - slack(j, o, time), 0),
            "PUSH": sum(min(max(urgent + time - slack(*x), 0), time) for x in behind),
            "EA": backlog(m),
            "NEA": min(map(backlog, ahead), default=0),
            "LOAD": sum(map(backlog, range(machines))) / machines,
            "now": now,
        }

    def terminals(j, o, time, ready, m):
        job = jobs[j]
        medians = [median(t for _, t in step) for step in job.operations[o:]]
        remaining = 0
        for step in reversed(medians):
            remaining += step
        ahead = [m for step in job.operations[o + 1 : o + 2] for m, _ in step]
        done = sum(median(t for _, t in step) for step in job.operations[: o + 1])
        whole = sum(median(t for _, t in step) for step in job.operations)
        return {
            "NIQ": len(queues[m]),
            "WIQ": sum(entry[2] for entry in queues[m]),
            "MWT": now - last_end[m],
            "PT": time,
            "NPT": [*medians, 0][1],
            "OWT": now - ready,
            "WKR": remaining,
            "NOR": len(medians) - 1,
            "SLACK": job.due - now - remaining,
            "TIS": now - job.release,
            "W": job.weight,
            "WINQ": min((sum(entry[2] for entry in queues[m]) for m in ahead), default=0),
            "NINQ": min((len(queues[m]) for m in ahead), default=0),
            "NWT": min((max(last_end[m] - now, 0) for m in ahead), default=0),
            "rDD": job.due - now,
            "rFDD": job.release + done - now,
            "rODD": job.release + (job.due - job.release) * (done / whole if whole else 1) - now,
            **(extended(j, o, time, m) if sees_others else {}),
            "queue": [(entry[2], now - entry[3]) for entry in queues[m]],
        }

    def winner(role, rule, options):
        if decisions is not None:
            decisions.append((role, options))
        if callable(rule):
            return rule(options)
        scores = [value(rule, option) for option in options]
        scores = [math.inf if math.isnan(score) else score for score in scores]
        return scores.index(min(scores))

    def route(j, o):
        options = jobs[j].operations[o]
        m, time = options[winner(0, routing, [terminals(j, o, t, now, m) for m, t in options])]
        queues[m].append((j, o, time, now))

    def start(m):
        queues[m].sort()
        chosen = winner(1, sequencing, [terminals(*entry, m) for entry in queues[m]])
        j, o, time, _ = queues[m].pop(chosen)
        running[m], last_end[m] = (j, o), now + time
        schedule[j, o] = (m, now, now + time)

    while True:
        events = [(last_end[m], 0, m) for m in range(machines) if running[m]]
        events += [(jobs[released].release, 1, released)] if released < len(jobs) else []
        events += [(now, 2, m) for m in range(machines) if queues[m] and not running[m]]
        if not events:
            return schedule
        now, kind, who = min(events)
        if kind == 0:
            (j, o), running[who] = running[who], None
            if queues[who]:
                start(who)
            if o + 1 < len(jobs[j].operations):
                route(j, o + 1)
        elif kind == 1:
            released += 1
            route(who, 0)
        else:
            start(who)


def objectives(jobs, schedule):
    ends = [schedule[j, len(job.operations) - 1][2] for j, job in enumerate(jobs)]
    pairs = list(zip(jobs, ends, strict=True))
    result = {
        "makespan": max(ends),
        "share_tardy": sum(end > job.due for job, end in pairs) / len(jobs),
    }
    for name, costs in (
        ("tardiness", [max(end - job.due, 0) for job, end in pairs]),
        ("flowtime", [end - job.release for job, end in pairs]),
    ):
        weighted = [job.weight * cost for job, cost in zip(jobs, costs, strict=True)]
        for label, values in ((name, costs), (f"weighted_{name}", weighted)):
            result[f"total_{label}"] = sum(values)
            result[f"mean_{label}"] = sum(values) / len(jobs)
            result[f"max_{label}"] = max(values)
    return result


def jobs_of(instance):
    """The jobs of an `Instance` of NumPy arrays."""
    jobs = []
    for j, first in enumerate(instance.first_operation.tolist()):
        steps = [
            list(zip(instance.machines[o].tolist(), instance.times[o].tolist(), strict=True))[
                : instance.candidates[o]
            ]
            for o in range(first, first + int(instance.operations_after[first]) + 1)
        ]
        facts = (instance.release[j], instance.due[j], instance.weight[j])
        jobs.append(Job(steps, *map(float, facts)))
    return jobs


def assert_valid(space, tree):
    """A complete prefix sequence within the limits, with true depths and zero padding."""
    tokens, values, depths = (list(field) for field in tree)
    waiting, position = [1], 0
    while waiting:
        depth = waiting.pop()
        assert tokens[position] != 0
        assert depths[position] == depth <= space.max_depth
        assert tokens[position] == 1 or values[position] == 0
        waiting += [depth + 1] * space.primitives.arities[tokens[position]]
        position += 1
    assert not any(tokens[position:] + values[position:] + depths[position:])
