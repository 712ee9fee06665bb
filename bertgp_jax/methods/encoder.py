"""The encoder as a model of a run, and its uses: node scores, embeddings, and a surrogate."""

import functools
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jax import Array

from bertgp_jax.algorithms.step import fitted_model
from bertgp_jax.backend.batching import rows
from bertgp_jax.backend.programs import Program
from bertgp_jax.errors import InputError
from bertgp_jax.evolution.breeding import stateless, unchanged
from bertgp_jax.evolution.context import Context
from bertgp_jax.evolution.types import Genomes, Surrogate
from bertgp_jax.methods.order import Order
from bertgp_jax.runs.attention import sequence_of
from bertgp_jax.runs.config.recipe import Choice, Recipe, SearchMethod
from bertgp_jax.runs.run import Run
from bertgp_jax.runs.store import checkpoint, folder
from bertgp_jax.settings import setting
from bertgp_jax.surrogates.ranking import pairwise_loss
from bertgp_jax.surrogates.sequences import chunk_for

if TYPE_CHECKING:
    from bertgp_jax.surrogates.encoder import Encoder
    from bertgp_jax.surrogates.ranker import Ranker


class TrainedEncoder(SearchMethod):
    """Fits the encoder to each generation, for any method that needs `encoder`."""

    name = provides = "encoder"
    needs = ("tokens",)
    width: int = setting(32, "the size of a token's state", 1, 4096)
    layers: int = setting(1, "the number of attention layers", 1, 48)
    heads: int = setting(8, "the attention heads in a layer; must divide the width", 1, 4096)
    feed_forward: int = setting(64, "the width of a layer's feed-forward part", 1, 16_384)
    steps: int = setting(30, "the optimiser's steps in each generation", 0, 100_000)
    batch_size: int = setting(20, "the individuals in a minibatch", 2, 4096)
    learning_rate: float = setting(0.01, "Adam's learning rate", 1e-12, 10)
    margin: float = setting(1.0, "the margin of the ranking loss", 0, 1e6)
    variance_weight: float = setting(
        1.0, "the loss's weight on the score variance among equal fitnesses", 0, 1e6
    )
    memory: int = setting(
        0, "the generations that a kept encoder learns from; 0 trains a new one each time", 0, 1000
    )

    def apply(self, recipe: Recipe) -> Recipe:
        """Adds the model `encoder`, its memory estimate, and the step that saves it."""
        size, tokens = recipe.config.population_size, recipe.genome.roles * recipe.genome.length
        weights = self.layers * self.width * (4 * self.width + 2 * self.feed_forward)
        memory = {
            "the encoder's size × its batch_size": 4 * weights * (min(self.batch_size, size) + 4),
            "the encoder's attention over a genome": 4 * self.layers * self.heads * tokens**2,
            "config.encoder.memory × config.population_size": 8 * self.memory * size * tokens,
            "config.encoder.steps × config.population_size": 8 * self.steps * size,
        }
        model = ranker_of(recipe).model()
        return recipe.add(models={"encoder": model}, after=self._save, memory=memory)

    def _save(self, run: Run, chosen: Choice) -> Choice:
        """Writes the last encoder to the run's folder."""
        fitted = fitted_model(run.state.breeder, "encoder")
        if not run.path or fitted is None or len(run.history) == 1:
            return chosen
        genome, best = run.setup.genome, run.population.fitness.argmin()
        header = {"tokens": genome.primitives.names, **vars(self)}
        arrays, shown = {"params": fitted["params"]}, (chosen.members or [chosen.rules])[0]
        if "instances" not in run.setup.task.offers:  # a table's result has other tokens
            shown = genome.expressions(rows(run.population.genomes, best))
            header["shown"] = [*map(str, shown)]
        if run.setup.recipe.encoder_module is not None:  # the folder lacks the module's code
            header["shown"] = [*map(str, shown)]
            arrays |= _attention_over(header["shown"], run.setup.recipe, fitted)
        checkpoint.save(run.path / folder.ENCODER, arrays, header)
        return chosen


def _attention_over(rules: list[str], recipe: Recipe, params: Any) -> dict[str, Any]:
    """Computes the attention of a user's module over one individual, as arrays to save."""
    sequence = sequence_of(rules, recipe.genome.primitives.names)
    count, longest = len(sequence.tokens), recipe.genome.roles * recipe.genome.length
    padded = jax.tree.map(lambda x: np.pad(x, (0, max(longest - count, 0))), sequence)
    try:
        weights = Program(ranker_of(recipe).attention)(params, padded)
    except InputError:  # the module gives only a score, as a surrogate may
        return {"attention": np.zeros((0, 0, count, count))}
    return {"attention": np.asarray(weights)[..., :count, :count]}


def encoder_of(recipe: Recipe, extra_tokens: int = 0) -> "Encoder":
    """Builds the paper's encoder at the config's size, with room for any `extra_tokens`."""
    from bertgp_jax.surrogates.encoder import Encoder  # Flax and Optax are slow to import

    genome, own = recipe.genome, recipe.config.encoder
    if own.width % own.heads:
        raise InputError(
            f"config.encoder.heads ({own.heads}) must divide config.encoder.width ({own.width})"
        )
    tokens, longest = len(genome.primitives.names) + extra_tokens, genome.roles * genome.length
    return Encoder(
        tokens, longest, genome.roles, own.width, own.layers, own.heads, own.feed_forward
    )


def ranker_of(recipe: Recipe) -> "Ranker":
    """Builds the recipe's encoder with its loss, its optimiser and its training settings."""
    from bertgp_jax.surrogates.ranker import Ranker

    own, module = recipe.config.encoder, recipe.encoder_module
    usual = functools.partial(pairwise_loss, margin=own.margin, variance_weight=own.variance_weight)
    return Ranker(
        encoder_of(recipe) if module is None else module,
        steps=own.steps,
        batch_size=own.batch_size,
        learning_rate=own.learning_rate,
        loss=recipe.encoder_loss or usual,
        optimiser=recipe.encoder_optimiser,
        memory=own.memory,
        chunk=chunk_for(recipe.config.batching),
    )


class AttentionScores(SearchMethod):
    """Scores each node by the attention that it receives in the encoder, as the paper does."""

    name, key, default, group = "attention", "guidance.scores", True, "guidance"
    provides, needs = "node_scores", ("encoder",)
    layer: int = setting(-1, "the layer whose attention guides, from 0 or back from -1")

    def apply(self, recipe: Recipe) -> Recipe:
        """Fills the slot `node_scores`."""
        ranker, layers = ranker_of(recipe), recipe.config.encoder.layers
        if recipe.encoder_module is None and not -layers <= self.layer < layers:
            raise InputError(
                f"config.guidance.layer ({self.layer}) must be one of the encoder's {layers} "
                "layers, counted from 0 or back from -1"
            )

        def scores(key: Array, genomes: Genomes, context: Context) -> Array:
            return ranker.node_scores(context.models["encoder"], genomes, self.layer)

        return recipe.replace(node_scores=scores)


class Embeddings(SearchMethod):
    """Compares individuals by the encoder's embeddings, in place of their phenotypes."""

    name, key = "embedding", "screening.likeness"
    provides, needs = "behaviour", ("encoder",)

    def apply(self, recipe: Recipe) -> Recipe:
        """Fills the slot `behaviour`."""
        if recipe.config.screening.memory:
            raise InputError("config.screening.memory needs phenotypes: embeddings keep changing")
        if recipe.encoder_module is not None:
            raise InputError("embeddings are those of the paper's encoder, not of your own module")
        embed = ranker_of(recipe).embeddings
        return recipe.replace(behaviour=lambda x, context: embed(context.models["encoder"], x))


class EncoderSurrogate(SearchMethod):
    """Preselects children by the encoder's score, in place of their neighbours' fitness."""

    name, key, order = "encoder", "screening.surrogate", Order.SURROGATE
    needs = ("encoder",)

    def apply(self, recipe: Recipe) -> Recipe:
        """Fills the slot `surrogate`."""
        ranker = ranker_of(recipe)

        def predict(state: Any, brood: Any, context: Any = None) -> Array:
            return ranker.scores(context.models["encoder"], brood.genomes)

        return recipe.replace(surrogate=Surrogate(stateless, unchanged, predict))


PLUGINS = (TrainedEncoder, AttentionScores, Embeddings, EncoderSurrogate)
