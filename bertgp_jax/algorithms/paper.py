"""The paper's three searches: GP, KNN-GP and BERT-SSGP. Each adds stages to the one before it.

The defaults are the paper's settings. A rate, the `utilisation`, the `radius` and the
`learning_rate` may be traced, so one compiled program can try many values under `vmap`.
docs/method.md lists our departures from the paper.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax
from jax import Array
from jax.typing import ArrayLike

from bertgp_jax.algorithms.guidance import guided_crossover, guided_mutation
from bertgp_jax.algorithms.search import Search, search_of
from bertgp_jax.algorithms.stages import Guidance, Preselection, Stages
from bertgp_jax.backend.batching import is_vectorised
from bertgp_jax.errors import InputError
from bertgp_jax.evolution.breeding import reproduction, unchanged
from bertgp_jax.evolution.context import Context
from bertgp_jax.evolution.selection import tournament
from bertgp_jax.evolution.types import Genomes, Model
from bertgp_jax.genomes.tree import Trees
from bertgp_jax.surrogates.phenotypes import phenotypes
from bertgp_jax.surrogates.ranking import pairwise_loss
from bertgp_jax.surrogates.screening import nearest_neighbours
from bertgp_jax.tasks.rule_problem import RuleProblem

if TYPE_CHECKING:  # Flax and Optax are slow to import, and only BERT-SSGP needs them
    import flax.linen as nn
    import optax


def gp(
    problem: RuleProblem,
    *,
    population_size: int = 50,
    elites: int | None = None,
    tournament_size: int = 3,
    mutation_rate: ArrayLike = 0.15,
    reproduction_rate: ArrayLike = 0.05,
    **trees: Any,
) -> Search:
    """Plain genetic programming: tournaments, subtree crossover and mutation, and elites.

    Args:
        problem: Such as `jobshop.problem("HH")`, or an `outside_problem`.
        population_size: The number of individuals.
        elites: How many of the best live on unchanged; by default 10, and at most a fifth.
        tournament_size: The rivals for each parent.
        mutation_rate: The share of the children that mutation makes.
        reproduction_rate: The share that are copies. Crossover makes the remainder.
        **trees: The settings of `Trees`, such as `max_nodes` (255) and `max_depth` (8).

    >>> import bertgp_jax as bertgp
    >>> search = gp(bertgp.outside_problem(["time", "due"]), population_size=20, max_nodes=31)
    >>> jax.eval_shape(search.init, jax.random.key(0)).population.objectives.shape
    (20, 1)
    """
    elites = min(10, population_size // 5) if elites is None else elites
    if not 0 <= elites < population_size:
        raise InputError(f"elites ({elites}) must be less than population_size ({population_size})")
    if tournament_size < 1:
        raise InputError(f"tournament_size must be 1 or more, not {tournament_size}")
    rates = {"crossover": 1 - mutation_rate - reproduction_rate, "mutation": mutation_rate}
    rates["reproduction"] = reproduction_rate
    if any(not isinstance(x, jax.core.Tracer) and float(x) < -1e-6 for x in rates.values()):  # type: ignore[arg-type]
        raise InputError("mutation_rate and reproduction_rate must be shares of at most 1 in all")
    genome = Trees.over(problem.vocabulary, **trees)
    stages = Stages(
        population_size=population_size,
        elites=elites,
        sample=genome.sample,
        select=tournament(tournament_size),
        operators=genome.operators() | {"reproduction": reproduction},
        rates=rates,
    )
    return search_of(problem.for_genome(genome) if problem.for_genome else None, stages, genome)


def knn_gp(
    problem: RuleProblem,
    *,
    neighbours: int = 1,
    oversample: int = 3,
    radius: ArrayLike = 0.0,
    capacity: int = 1,
    **settings: Any,
) -> Search:
    """GP that breeds three times the children, and simulates those that their neighbours favour.

    Args:
        problem: It must have `situations`, on which phenotypes are taken. `init` draws them.
        neighbours: How many parents of the nearest phenotypes give a child its estimate.
        oversample: The size of the brood, in multiples of the population.
        radius: The distance between phenotypes within which children share a niche.
        capacity: How many children of one niche may stay.
        **settings: Those of `gp`.

    >>> import bertgp_jax as bertgp
    >>> knn_gp(bertgp.jobshop.problem("HH"), neighbours=3).stages.preselection.oversample
    3
    """
    if (draw := problem.situations) is None:
        raise InputError("preselection needs a problem with `situations`; without them, use `gp`")
    plain = gp(problem, **settings)
    trees: Any = plain.genome
    if not 1 <= neighbours <= plain.stages.population_size or min(oversample, capacity) < 1:
        raise InputError(
            "neighbours must lie in 1..population_size, and oversample and capacity be 1 or more"
        )

    def behaviour(genomes: Genomes, context: Context) -> Array:
        situations = context.models["situations"]
        return phenotypes(trees, situations, genomes, is_vectorised("auto"), problem.action)

    return plain.replace(
        models={"situations": Model(lambda key, population: draw(key), unchanged)},
        preselection=Preselection(
            nearest_neighbours(neighbours), behaviour, oversample, radius, capacity
        ),
    )


def bert_ssgp(
    problem: RuleProblem,
    *,
    encoder: "nn.Module | None" = None,
    loss: Callable[[Array, Array], Array] = pairwise_loss,
    optimiser: "optax.GradientTransformation | None" = None,
    learning_rate: ArrayLike = 0.01,
    training_steps: int = 30,
    batch_size: int = 20,
    utilisation: ArrayLike = 0.8,
    **settings: Any,
) -> Search:
    """The paper's method: KNN-GP in which an encoder's attention guides crossover and mutation.

    The encoder is trained anew in each generation, to rank the population by its fitness.

    Args:
        problem: As for `knn_gp`.
        encoder: A Flax module that gives a sequence its score and its attention; see `Ranker`. By
            default the paper's `Encoder`, with one layer of eight heads.
        loss: `loss(scores, fitness)` of a minibatch, both `[batch_size]`.
        optimiser: By default Adam, at the `learning_rate`.
        learning_rate: Adam's, if no `optimiser` is given.
        training_steps: The optimiser's steps in each generation.
        batch_size: The individuals in one of those steps.
        utilisation: The chance that a crossover or a mutation is guided.
        **settings: Those of `knn_gp` and `gp`.

    >>> import optax
    >>> import bertgp_jax as bertgp
    >>> search = bert_ssgp(bertgp.jobshop.problem("HH"), optimiser=optax.lion(1e-3))
    >>> list(search.stages.models)
    ['situations', 'encoder']
    """
    from bertgp_jax.surrogates.encoder import Encoder
    from bertgp_jax.surrogates.ranker import Ranker

    screened = knn_gp(problem, **settings)
    trees: Any = screened.genome
    if encoder is None:
        encoder = Encoder(len(trees.primitives.names), trees.roles * trees.length, trees.roles)
    ranker = Ranker(encoder, training_steps, batch_size, learning_rate, loss, optimiser)

    def attention(key: Array, genomes: Genomes, context: Context) -> Array:
        return ranker.node_scores(context.models["encoder"], genomes)

    guided = {"crossover": guided_crossover(trees.transplant)}
    guided["mutation"] = guided_mutation(trees.regrow)
    return screened.replace(
        models={**screened.stages.models, "encoder": ranker.model()},
        guidance=Guidance(attention, guided, utilisation),
    )
