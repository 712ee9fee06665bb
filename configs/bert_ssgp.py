"""BERT-SSGP with the paper's hyperparameters written out, to edit or copy.

docs/configs.md lists the other keys, and docs/method.md says where we depart from the paper.
"""

from ml_collections import ConfigDict

import bertgp_jax


def get_config(scenario: str = "HH") -> ConfigDict:
    config = bertgp_jax.get_config("gp", {"scenario": scenario})
    config.seed = 0

    # Genetic programming
    config.population_size = 50
    config.generations = 50
    config.elites = 10
    config.tournament_size = 3
    config.trees.max_depth = 8
    config.trees.initial_depth = (1, 6)
    config.rates.mutation = 0.15
    config.rates.reproduction = 0.05  # crossover makes the remaining 80% of the children

    # Preselection by the nearest neighbour
    config.screening.surrogate = "knn"
    config.screening.oversample = 3
    config.screening.neighbours = 1
    config.screening.situations = 20
    config.screening.radius = 0.0
    config.screening.capacity = 1

    # The encoder, which is trained anew in each generation
    config.encoder.layers = 1
    config.encoder.heads = 8
    config.encoder.width = 32
    config.encoder.feed_forward = 64
    config.encoder.steps = 30
    config.encoder.batch_size = 20
    config.encoder.learning_rate = 0.01

    # The share of crossovers and mutations that its attention guides
    config.guidance.utilisation = 0.8
    return config
