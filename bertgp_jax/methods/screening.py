"""KNN-GP: a surrogate preselects the children, and those that behave alike are cleared."""

from jax import Array

from bertgp_jax.algorithms.stages import Preselection
from bertgp_jax.backend.batching import is_vectorised
from bertgp_jax.errors import InputError
from bertgp_jax.evolution.breeding import unchanged
from bertgp_jax.evolution.context import Context
from bertgp_jax.evolution.types import Genomes, Model
from bertgp_jax.methods.order import Order
from bertgp_jax.runs.config.recipe import Recipe, SearchMethod
from bertgp_jax.settings import setting
from bertgp_jax.surrogates import screening
from bertgp_jax.surrogates.phenotypes import phenotypes


class Screening(SearchMethod):
    """Breeds a large brood, and simulates only the children that the surrogate favours."""

    name, group, order = "preselection", "screening", Order.PRESELECTION
    needs = ("behaviour",)
    oversample: int = setting(3, "the children bred, in multiples of the population", 1, 1000)
    radius: float = setting(0.0, "the distance within which children share a niche", 0, 1e6)
    capacity: int = setting(1, "how many children of one niche may stay", 1, 100_000)

    def is_on(self, recipe: Recipe) -> bool:
        """Whether an earlier method has filled the slot `surrogate`."""
        return recipe.surrogate is not None

    def apply(self, recipe: Recipe) -> Recipe:
        """Fills the slot `preselection`."""
        assert recipe.surrogate is not None
        settings = self.oversample, self.radius, self.capacity
        stage = Preselection(recipe.surrogate, recipe.behaviour, *settings)
        brood = self.oversample * recipe.config.population_size
        held = "config.screening.oversample × config.population_size", 2 * brood
        return recipe.replace(preselection=stage).add(genomes_held=held)


class NearestNeighbours(SearchMethod):
    """Estimates a child's fitness from the evaluated individuals that behave most like it."""

    name, key, group, order = "knn", "screening.surrogate", "screening", Order.SURROGATE
    needs = ("behaviour",)
    neighbours: int = setting(1, "the neighbours whose mean is the estimate", 1, 100_000)
    memory: int = setting(0, "the generations searched for neighbours; 0 is the last", 0, 1000)

    def apply(self, recipe: Recipe) -> Recipe:
        """Fills the slot `surrogate`."""
        if self.neighbours > (size := recipe.config.population_size):
            raise InputError(
                f"config.screening.neighbours must not exceed config.population_size ({size})"
            )
        if self.memory:
            surrogate = screening.remembering_neighbours(self.neighbours, self.memory)
        else:
            surrogate = screening.nearest_neighbours(self.neighbours)
        return recipe.replace(surrogate=surrogate)


class Phenotypes(SearchMethod):
    """Compares individuals by the choices that they make in a fixed sample of decisions."""

    name, key, default = "phenotype", "screening.likeness", True
    provides, needs, group = "behaviour", ("decisions",), "screening"
    situations: int = setting(20, "the decisions of each role in a phenotype", 1, 1000)

    def apply(self, recipe: Recipe) -> Recipe:
        """Fills the slot `behaviour`, and adds the model `situations`."""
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
