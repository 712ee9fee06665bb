"""Does attention mean importance? Three measurements on snapshots of `bert_ssgp:HH` runs.

python -m experiments.attention_study
"""

import functools
from collections import defaultdict

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import stats

import bertgp_jax
from bertgp_jax.algorithms.guidance import Scored, guided_crossover, guided_mutation, unguided
from bertgp_jax.backend.batching import batched, rows
from bertgp_jax.evolution.selection import best, tournament
from bertgp_jax.evolution.types import Population
from bertgp_jax.genomes.tree import text
from bertgp_jax.genomes.tree.tree import Tree, graft, member, subtree_end, with_member
from bertgp_jax.io.files import csv_text
from bertgp_jax.io.outputs import write_atomically
from bertgp_jax.methods.encoder import ranker_of
from bertgp_jax.runs.config.setup import Setup, resolve
from experiments.broods import Truth, broods, mean_and_error, snapshots
from experiments.parts import RESULTS

OUT = RESULTS / "attention.csv"
SEEDS = range(3000, 3010)
INDIVIDUALS, MIN_NODES, BATCH = 5, 5, 50
"""The fittest of a snapshot whose trees are measured; smaller trees have too few ranks."""


class Study:
    def __init__(self, setup: Setup) -> None:
        self.truth = Truth(setup)
        trees, ordinary = setup.genome, setup.recipe.operators
        guided = {
            "crossover": guided_crossover(trees.transplant),
            "mutation": guided_mutation(trees.regrow),
        }
        self.operators = {
            f"{kind} {name}": jax.jit(batched(lambda x, operator=operator: operator(*x)))  # type: ignore[misc]
            for name in guided
            for kind, operator in (("guided", guided[name]), ("random", unguided(ordinary[name])))
        }
        one = text.parse(setup.genome.space.primitives, "1", setup.genome.space.length)

        def without(genome: Tree, role: Array, node: Array) -> Tree:
            tree, _ = graft(member(genome, role), node, one, 0, setup.genome.space.max_depth)
            return with_member(genome, role, tree)

        self.without = jax.jit(jax.vmap(without, (None, None, 0)))

    def contributions(self, genome: Tree, role: int, nodes: int) -> np.ndarray:
        """The objective with each subtree replaced by 1, which ranks as its change does."""
        batches = [np.minimum(np.arange(i, i + BATCH), nodes - 1) for i in range(0, nodes, BATCH)]
        values = [self.truth(self.without(genome, role, batch)) for batch in batches]
        return np.concatenate(values)[:nodes]

    def correlations(self, population: Population, scores: dict[str, Array]) -> dict[str, float]:
        """Spearman's correlation of each node score with the contribution, within a tree."""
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
        """How often each operator's child beats, or ties with, its first parent."""
        select_key, vary_key = jax.random.split(key)
        first, second = tournament(3)(select_key, population, 2 * BATCH).reshape(2, BATCH)
        scored = Scored(population.genomes, attention)
        parents = (jax.random.split(vary_key, BATCH), rows(scored, first), rows(scored, second))
        before, shares = self.truth(population.genomes)[first], {}
        for name, operator in self.operators.items():
            after = self.truth(operator(parents))
            shares[f"better: {name}"] = float(np.mean(after < before))
            shares[f"equal: {name}"] = float(np.mean(after == before))
        return shares


def main() -> None:
    setup = resolve(bertgp_jax.get_config("bert_ssgp:HH"))
    ranker, study = ranker_of(setup.recipe), Study(setup)
    fit, init = jax.jit(ranker.fit), jax.jit(ranker.init)
    attend, score = jax.jit(ranker.node_scores), jax.jit(ranker.scores)
    states = list(snapshots(setup, SEEDS))
    cases = []
    for (key, state), brood in zip(states, broods(setup, states), strict=True):
        population = state.population
        params, _ = fit(key, population)
        scores = {
            "attention": attend(params, population.genomes),
            "untrained attention": attend(init(key), population.genomes),
        }
        case = study.correlations(population, scores)
        case["accuracy: encoder"] = brood.accuracy(score(params, brood.children))
        case["accuracy: nearest neighbour"] = brood.accuracy(brood.knn)
        cases.append(case | study.offspring(key, population, scores["attention"]))

    table = []
    for name in cases[0]:
        mean, error = mean_and_error(case[name] for case in cases)
        table.append({"measure": name, "mean": mean, "standard_error": error})
    write_atomically(OUT, csv_text(table))
    print(csv_text(table))


if __name__ == "__main__":
    main()
