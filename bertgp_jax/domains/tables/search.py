"""The search on a table keeps the best tree of each size, and ends with a front of models."""

from typing import Any

import jax
import numpy as np

from bertgp_jax.backend.batching import rows
from bertgp_jax.domains.tables.models.model import Front, Model
from bertgp_jax.domains.tables.models.store import IN_FOLDER, save_front
from bertgp_jax.domains.tables.task import TableTask
from bertgp_jax.evolution.dominance import nondominated
from bertgp_jax.evolution.types import Population
from bertgp_jax.runs.config.recipe import Choice, Recipe, SearchMethod
from bertgp_jax.runs.run import Run
from bertgp_jax.settings import setting

STEP = 0.01
"""A model is on the front if its error is lower than the one before by this share."""
PATIENCE = 10
"""The generations that a search has left, to shorten a tree that makes no error."""


class FrontSearch(SearchMethod):
    """Keeps the best individual of each size, and finishes them into a front of models."""

    name, order = "fit", 85  # after a Pareto search, whose choice it replaces
    needs = ("unfolding",)
    parsimony: float = setting(1.0, "the price of a node or split in the choice of a model", 0, 1e6)
    linear_scaling: bool = setting(True, "whether a formula gets its best factor and offset")
    constant_steps: int = setting(3, "the steps that fit constants in each generation", 0, 100)

    def is_on(self, recipe: Recipe) -> bool:
        """Whether the task is a table."""
        return isinstance(recipe.task, TableTask)

    def apply(self, recipe: Recipe) -> Recipe:
        """Adds the archive by size, the early stop at zero error, and the choice of a model."""
        exact, offers = recipe.task.exact, recipe.offers - {"parsing"}

        def stop(history: list[dict[str, Any]]) -> bool:
            return len(history) > PATIENCE and history[-1 - PATIENCE]["best"] <= exact

        return recipe.add(during=_keep_best).replace(offers=offers, stop=stop, choose=self._choose)

    def _choose(self, run: Run) -> Choice:
        """Builds the front, and picks a model by the Bayesian information criterion."""
        task, genome, found = run.setup.task, run.setup.genome, [front_of(run)]
        while stage := task.further(genome, found):
            found.append(front_of(run.stage(stage[0], run.setup.changed({}, stage[1]))))
        kept: list[tuple[Model, float]] = []
        examples, models = task.examples, task.reconsidered(run, task.models(genome, found))
        for model, misfit in sorted(models, key=lambda x: (task.place_of(x[0]), x[0].error)):
            if not kept or model.error < (1 - STEP) * kept[-1][0].error:
                kept.append((model, misfit))
        price = self.parsimony * examples.target.price
        costs = [misfit + price * model.size for model, misfit in kept]
        front = Front([model for model, _ in kept], costs.index(min(costs)), examples.importances)
        if run.path:
            save_front(run.path / IN_FOLDER, front, examples.target.name)
        points = tuple(
            ({"complexity": task.place_of(x), "training_objective": x.error}, task.rules_of(x))
            for x in front.models
        )
        return Choice(points[front.chosen][1], front=points, details=front)


def _keep_best(run: Run) -> None:
    """Keeps the fittest individual so far of each size in the run's memory, the smallest first."""
    leaves, structure = jax.tree.flatten(run.population)
    names = [f"best/{i}" for i in range(len(leaves))]
    named = zip(names, leaves, strict=True)
    both = [np.concatenate([run.memory.get(name, new[:0]), new]) for name, new in named]
    everyone = jax.tree.unflatten(structure, both)
    places, fitness = run.setup.task.kept_by(run.setup.genome, everyone)
    order = np.lexsort((run.setup.genome.size(everyone.genomes), fitness, places))
    best = order[np.unique(places[order], return_index=True)[1]]
    run.memory |= dict(zip(names, rows(both, best), strict=True))


def front_of(run: Run) -> list[Population]:
    """The fittest individual of each size, where it is fitter than every smaller one."""
    _keep_best(run)
    structure: Any = jax.tree.structure(run.population)
    best = structure.unflatten([run.memory[f"best/{i}"] for i in range(structure.num_leaves)])
    _, fitness = run.setup.task.kept_by(run.setup.genome, best)
    return [rows(best, i) for i in nondominated([*enumerate(fitness.tolist())])]
