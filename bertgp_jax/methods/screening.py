"""KNN-GP: a surrogate preselects the children, and those that behave alike are cleared."""

from jax import Array

from bertgp_jax.algorithms.stages import Preselection
from bertgp_jax.backend.batching import is_vectorised
from bertgp_jax.errors import InputError
from bertgp_jax.evolution.breeding import unchanged
from bertgp_jax.evolution.context import Context
from bertgp_jax.evolution.types import Genomes, Model
from bertgp_jax.runs.config.recipe import Recipe, SearchMethod
from bertgp_jax.settings import setting
from bertgp_jax.surrogates import screening
from bertgp_jax.surrogates.phenotypes import phenotypes


class Screening(SearchMethod):
    """Preselects the children. It is on if an earlier method has filled the slot `surrogate`."""

    name, group, order = "preselection", "screening", 70
    needs = ("behaviour",)
    oversample: int = setting(3, "the brood, in multiples of the population", 1, 1000)
    radius: float = setting(0.0, "within which children count as alike", 0, 1e6)
    capacity: int = setting(1, "how many that are alike may stay", 1, 100_000)

    def is_on(self, recipe: Recipe) -> bool:
        return recipe.surrogate is not None

    def apply(self, recipe: Recipe) -> Recipe:
        assert recipe.surrogate is not None
        settings = self.oversample, self.radius, self.capacity
        stage = Preselection(recipe.surrogate, recipe.behaviour, *settings)
        brood = self.oversample * recipe.config.population_size
        held = "config.screening.oversample × config.population_size", 2 * brood
        return recipe.replace(preselection=stage).add(genomes_held=held)


class NearestNeighbours(SearchMethod):
    name, key, group, order = "knn", "screening.surrogate", "screening", 65
    needs = ("behaviour",)
    neighbours: int = setting(1, "whose mean is the estimate", 1, 100_000)
    memory: int = setting(0, "generations that they come from; 0 for the last alone", 0, 1000)

    def apply(self, recipe: Recipe) -> Recipe:
        if self.neighbours > (size := recipe.config.population_size):
            raise InputError(
                f"config.screening.neighbours must not exceed config.population_size ({size})"
            )
        kept = self.memory and screening.remembering_neighbours(self.neighbours, self.memory)
        return recipe.replace(surrogate=kept or screening.nearest_neighbours(self.neighbours))


class Phenotypes(SearchMethod):
    name, key, default = "phenotype", "screening.likeness", True
    provides, needs, group = "behaviour", ("decisions",), "screening"
    situations: int = setting(20, "decisions of each role in a phenotype", 1, 1000)

    def apply(self, recipe: Recipe) -> Recipe:
        genome, vectorised = recipe.genome, is_vectorised(recipe.config.batching)
        action = recipe.task.action

        def describe(genomes: Genomes, context: Context) -> Array:
            return phenotypes(genome, context.models["situations"], genomes, vectorised, action)

        return with_situations(recipe).replace(behaviour=describe)


def with_situations(recipe: Recipe) -> Recipe:
    """Adds the model `situations`: each role's sample of decisions, drawn once a run."""
    draw = recipe.task.draw_situations
    return recipe.add(models={"situations": Model(lambda key, population: draw(key), unchanged)})


PLUGINS = (Screening, NearestNeighbours, Phenotypes)
