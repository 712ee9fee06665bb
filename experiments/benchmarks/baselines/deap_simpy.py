"""GP on scenario HH as this field usually writes it: DEAP for evolution, SimPy for the shop.

It is straightforward, not slowed on purpose: trees are compiled to Python functions once for
each evaluation, medians are computed once for each job, and a lone candidate is not scored.
"""

import operator
import random
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import simpy
from deap import gp, tools

TERMINALS = ("NIQ", "WIQ", "MWT", "PT", "NPT", "OWT", "WKR", "NOR", "SLACK", "TIS")
Rule = Callable[..., float]


@dataclass
class Job:
    """A job. Each of its operations lists its (machine, time) options."""

    number: int
    release: float
    due: float
    operations: list[list[tuple[int, float]]]

    def __post_init__(self) -> None:
        self.medians = [statistics.median(t for _, t in step) for step in self.operations]


def random_instance() -> list[Job]:
    """Draws the 120 jobs of an HH shop."""
    jobs, release = [], 0
    for number in range(120):
        route = random.sample(range(3), 3)
        if number < 6:
            route = [(centre - route[0] + number // 2) % 3 for centre in route]
        else:
            release += round(random.expovariate(1.8 / 15))
        steps = [[(2 * c + m, float(random.randint(5, 25))) for m in (0, 1)] for c in route]
        work = sum(time for step in steps for _, time in step) / 2
        jobs.append(Job(number, release, round(release + random.uniform(1, 2) * work), steps))
    return jobs


class Shop:
    """A simulation of a shop, with a SimPy process for the arrivals and one for each machine."""

    def __init__(self, jobs: list[Job], routing: Rule, sequencing: Rule) -> None:
        self.routing, self.sequencing = routing, sequencing
        self.env = simpy.Environment()
        self.queues: list[list[tuple[Job, int, float, float]]] = [[] for _ in range(6)]
        self.busy_until = [0.0] * 6
        self.wake = [self.env.event() for _ in range(6)]
        self.tardiness = 0.0
        self.env.process(self.arrivals(jobs))
        for machine in range(6):
            self.env.process(self.machine(machine))

    def run(self) -> float:
        self.env.run()
        return self.tardiness

    def terminals(self, m: int, job: Job, step: int, time: float, ready: float) -> list[float]:
        now, queue, remaining = self.env.now, self.queues[m], sum(job.medians[step:])
        after = len(job.medians) - step - 1
        return [
            *(len(queue), sum(entry[2] for entry in queue), now - self.busy_until[m], time),
            *(job.medians[step + 1] if after else 0, now - ready, remaining, after),
            *(job.due - now - remaining, now - job.release),
        ]

    def route(self, job: Job, step: int) -> None:
        now = self.env.now
        m, time = min(
            job.operations[step],
            key=lambda option: self.routing(*self.terminals(option[0], job, step, option[1], now)),
        )
        self.queues[m].append((job, step, time, now))
        if not self.wake[m].triggered:
            self.wake[m].succeed()

    def arrivals(self, jobs: list[Job]) -> Iterator[Any]:
        for job in jobs:
            if job.release > self.env.now:
                yield self.env.timeout(job.release - self.env.now)
            self.route(job, 0)

    def machine(self, m: int) -> Iterator[Any]:
        queue = self.queues[m]
        while True:
            if not queue:
                self.wake[m] = self.env.event()
                yield self.wake[m]
            entry = queue[0]
            if len(queue) > 1:
                entry = min(
                    queue, key=lambda e: (self.sequencing(*self.terminals(m, *e)), e[0].number)
                )
            queue.remove(entry)
            job, step, time, _ = entry
            self.busy_until[m] = self.env.now + time
            yield self.env.timeout(time)
            if step + 1 < len(job.operations):
                self.route(job, step + 1)
            else:
                self.tardiness += max(self.env.now - job.due, 0)


def primitive_set() -> Any:
    """Returns the paper's terminals and functions in DEAP's form."""
    primitives = gp.PrimitiveSet("rule", len(TERMINALS))
    primitives.renameArguments(**{f"ARG{i}": name for i, name in enumerate(TERMINALS)})
    for function in (operator.add, operator.sub, operator.mul, max, min):
        primitives.addPrimitive(function, 2)
    primitives.addPrimitive(lambda a, b: a / b if b else 1.0, 2, name="div")
    return primitives


@dataclass
class Individual:
    """A routing tree and a sequencing tree."""

    trees: list[Any]
    fitness: float = 0.0  # DEAP maximises, so this is minus the tardiness


def evaluate(individual: Individual, primitives: Any, instances: list[list[Job]]) -> float:
    """Returns the individual's mean total tardiness on the instances."""
    routing, sequencing = (gp.compile(tree, primitives) for tree in individual.trees)
    return statistics.fmean(Shop(jobs, routing, sequencing).run() for jobs in instances)


def evolve(primitives: Any) -> Iterator[list[Individual]]:
    """Yields the evaluated generations, at the settings of the preset `gp`."""

    def child(population: list[Individual]) -> Individual:
        parents = tools.selTournament(population, 2, 3)
        first, second = ([gp.PrimitiveTree(tree) for tree in parent.trees] for parent in parents)
        role, draw = random.randrange(2), random.random()
        if draw < 0.8:
            first[role], _ = gp.cxOnePointLeafBiased(first[role], second[role], 0.1)
            first[1 - role] = second[1 - role]
        elif draw < 0.95:
            gp.mutUniform(first[role], lambda pset, type_: gp.genGrow(pset, 1, 3), primitives)
        return Individual(first if first[role].height < 8 else parents[0].trees)

    population = [
        Individual([gp.PrimitiveTree(gp.genHalfAndHalf(primitives, 0, 5)) for _ in range(2)])
        for _ in range(50)
    ]
    while True:
        instances = [random_instance(), random_instance()]
        for individual in population:
            individual.fitness = -evaluate(individual, primitives, instances)
        yield population
        population = tools.selBest(population, 10) + [child(population) for _ in range(40)]
