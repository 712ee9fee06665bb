"""Whether attention marks the nodes that matter; see docs/results.md.

It takes snapshots of `bert_ssgp:HH` runs, and measures three things on each: how attention
correlates with a subtree's contribution, how well the encoder ranks unseen children, and how often
a guided operator's child beats its parent.
"""

import functools
from collections import defaultdict

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import stats

import bertgp_jax
from bertgp_jax import Population, Scored, Tree
from bertgp_jax.algorithms.guidance import unguided
from bertgp_jax.backend.batching import batched, rows
from bertgp_jax.evolution.selection import best
from bertgp_jax.genomes.tree import text
from bertgp_jax.genomes.tree.tree import graft, member, subtree_end, with_member
from bertgp_jax.methods.encoder import ranker_of
from bertgp_jax.runs.config.setup import Setup, resolve
from experiments.studies.common.broods import (
    FULL_SIZE,
    TINY_SIZE,
    TrueFitness,
    broods,
    mean_and_error,
    snapshots,
)
from experiments.studies.common.markdown import joined
from experiments.studies.common.options import Options

FILE = "attention.csv"
PARTS = ("all",)
FIRST_SEED = 3000
INDIVIDUALS = 5
"""How many of a snapshot's fittest individuals have their nodes measured."""
MIN_NODES = 5
"""The size of the smallest tree that is measured. Smaller ones have too few ranks to correlate."""


class Measurements:
    """The measurements of a snapshot. Their programs are compiled once, for all snapshots."""

    def __init__(self, setup: Setup, true_fitness: TrueFitness) -> None:
        self._true_fitness, self._batch = true_fitness, setup.config.population_size
        trees, ordinary = setup.genome, setup.recipe.operators
        guided = {
            "crossover": bertgp_jax.guided_crossover(trees.transplant),
            "mutation": bertgp_jax.guided_mutation(trees.regrow),
        }
        self._operators = {
            f"{kind} {name}": jax.jit(batched(lambda x, operator=operator: operator(*x)))  # type: ignore[misc]
            for name in guided
            for kind, operator in (("guided", guided[name]), ("random", unguided(ordinary[name])))
        }
        one = text.parse(trees.primitives, "1", trees.length)

        def without(genome: Tree, role: Array, node: Array) -> Tree:
            tree, _ = graft(member(genome, role), node, one, 0, trees.max_depth)
            return with_member(genome, role, tree)

        self._without = jax.jit(jax.vmap(without, (None, None, 0)))

    def contributions(self, genome: Tree, role: int, nodes: int) -> np.ndarray:
        """Returns the `[nodes]` objectives that follow from replacing each subtree by 1."""
        starts = range(0, nodes, self._batch)
        batches = [np.minimum(np.arange(i, i + self._batch), nodes - 1) for i in starts]
        values = [self._true_fitness(self._without(genome, role, batch)) for batch in batches]
        return np.concatenate(values)[:nodes]

    def correlations(self, population: Population, scores: dict[str, Array]) -> dict[str, float]:
        """Returns each node score's mean Spearman correlation with a tree's contributions."""
        found = defaultdict(list)
        for i in best(population, INDIVIDUALS).tolist():
            genome = rows(population.genomes, i)
            for role in (0, 1):
                nodes = np.count_nonzero(genome.tokens[role])
                if nodes < MIN_NODES:
                    continue
                contribution = self.contributions(genome, role, int(nodes))
                every = jnp.arange(genome.tokens.shape[1])
                ends = jax.vmap(functools.partial(subtree_end, member(genome, role)))(every)
                own = {name: values[i, role] for name, values in scores.items()}
                for name, values in (own | {"subtree size": ends - every}).items():
                    if np.ptp(contribution):
                        found[name].append(
                            stats.spearmanr(np.asarray(values)[:nodes], contribution).statistic
                        )
        return {
            f"correlation: {name}": float(np.mean(found[name])) if found[name] else np.nan
            for name in (*scores, "subtree size")
        }

    def offspring(self, key: Array, population: Population, attention: Array) -> dict[str, float]:
        """Returns how often each operator's child beats, or ties with, its first parent."""
        (select_key, vary_key), count = jax.random.split(key), self._batch
        first, second = bertgp_jax.tournament(3)(select_key, population, 2 * count).reshape(2, -1)
        scored = Scored(population.genomes, attention)
        parents = (jax.random.split(vary_key, count), rows(scored, first), rows(scored, second))
        before, shares = self._true_fitness(population.genomes)[first], {}
        for name, operator in self._operators.items():
            after = self._true_fitness(operator(parents))
            shares[f"better: {name}"] = float(np.mean(after < before))
            shares[f"equal: {name}"] = float(np.mean(after == before))
        return shares


def run(part: str, options: Options) -> None:
    """Measures every snapshot, and records each measure's mean and standard error."""
    size = TINY_SIZE if options.tiny else FULL_SIZE
    setup = resolve(options.config("bert_ssgp:HH"))
    ranker, true_fitness = ranker_of(setup.recipe), TrueFitness(setup, size.instances)
    measure = Measurements(setup, true_fitness)
    fit, init = jax.jit(ranker.fit), jax.jit(ranker.init)
    attend, score = jax.jit(ranker.node_scores), jax.jit(ranker.scores)
    states = [*snapshots(setup, range(FIRST_SEED, FIRST_SEED + size.runs), size.generations)]
    bred, cases = broods(setup, states, size.children, true_fitness), []
    for (key, _), brood in zip(states, bred, strict=True):
        population = brood.population
        params, _ = fit(key, population)
        scores = {
            "attention": attend(params, population.genomes),
            "untrained attention": attend(init(key), population.genomes),
        }
        case = measure.correlations(population, scores)
        case["accuracy: encoder"] = brood.accuracy(score(params, brood.children))
        case["accuracy: nearest neighbour"] = brood.accuracy(brood.knn)
        cases.append(case | measure.offspring(key, population, scores["attention"]))

    means = []
    for name in cases[0]:
        mean, error = mean_and_error((case[name] for case in cases), size.runs)
        means.append({"measure": name, "mean": mean, "standard_error": error})
    options.results.replace(FILE, means)


def table(options: Options) -> str:
    """Lists the recorded measures."""
    lines = [[*row.values()] for row in options.results.rows(FILE)]
    return joined([[["measure", "mean", "standard error"], *lines]])
