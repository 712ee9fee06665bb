"""A kept encoder that learns each node's consensus score, and guides by what it predicts."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax
from jax.flatten_util import ravel_pytree

from bertgp_jax import Population, Recipe, SearchMethod, Tree
from bertgp_jax.backend.batching import rows
from bertgp_jax.evolution.breeding import side_key
from bertgp_jax.evolution.selection import best
from bertgp_jax.evolution.types import Info, Model
from bertgp_jax.genomes.primitives import PAD
from bertgp_jax.methods.consensus import consensus
from bertgp_jax.methods.encoder import ranker_of
from bertgp_jax.surrogates.sequences import to_nodes, to_sequence


class SignedEncoder(SearchMethod):
    """Scores nodes by an encoder that is trained, from generation to generation, on consensus.

    `config.encoder` has its sizes. Its metric `explained` is R² before each generation's fit.
    """

    name, key, provides = "signed", "guidance.scores", "node_scores"
    needs = ("trees", "decisions")

    def apply(self, recipe: Recipe) -> Recipe:
        task, trees, elites, ranker = recipe.task, recipe.genome, recipe.elites, ranker_of(recipe)
        adam = optax.adam(ranker.learning_rate)

        def predict(weights: Any, genome: Tree) -> Array:
            states: Any = ranker.encoder.apply(weights["encoder"], to_sequence(genome), states=True)
            return to_nodes(genome, states @ weights["head"])

        def squared_error(weights: Any, genome: Tree, target: Array) -> Array:
            return ((predict(weights, genome) - target) ** 2).sum()

        def init(key: Array, population: Population) -> dict[str, Any]:
            head = jnp.zeros(ranker.encoder.width, jnp.float32)
            weights = {"encoder": ranker.init(key), "head": head}
            cases = task.draw_situations(side_key(key, "situations"))
            return {"weights": weights, "adam": adam.init(ravel_pytree(weights)[0]), "cases": cases}

        def update(key: Array, state: Any, population: Population) -> tuple[Any, Info]:
            genomes = population.genomes
            target = consensus(
                trees, state["cases"], genomes, rows(genomes, best(population, elites))
            )
            real = genomes.tokens != PAD
            target /= jnp.maximum(target.std(where=real), 1e-3)
            start, unravel = ravel_pytree(state["weights"])

            def gradient(flat: Array, at: Array) -> Array:
                case = rows((genomes, target), at)
                return ravel_pytree(jax.grad(squared_error)(unravel(flat), *case))[0]

            def step(carry: tuple[Array, Any], batch: Array) -> tuple[Any, None]:
                flat, moments = carry
                total = lax.map(lambda at: gradient(flat, at), batch).sum(axis=0)
                change, moments = adam.update(total / real[batch].sum(), moments)
                return (flat + change, moments), None

            errors = lax.map(lambda x: squared_error(state["weights"], *x), (genomes, target))
            batches = ranker.minibatches(key, len(population.fitness))
            (flat, moments), _ = lax.scan(step, (start, state["adam"]), batches)
            fitted = state | {"weights": unravel(flat), "adam": moments}
            return fitted, {"explained": 1 - errors.sum() / real.sum()}

        def scores(key: Array, genomes: Tree, context: Any) -> Array:
            return lax.map(lambda x: predict(context.models["signed"]["weights"], x), genomes)

        return recipe.add(models={"signed": Model(init, update)}).replace(node_scores=scores)
