"""Racing for any simulation task; `algorithms/racing.py` has the race itself."""

from typing import Literal

from bertgp_jax.algorithms.racing import Race
from bertgp_jax.backend import runtime
from bertgp_jax.errors import InputError
from bertgp_jax.evolution.types import Problem
from bertgp_jax.methods.order import Order
from bertgp_jax.runs.config.loading import with_overrides
from bertgp_jax.runs.config.recipe import Recipe, SearchMethod
from bertgp_jax.settings import setting
from bertgp_jax.tasks.simulation import Simulation


class Racing(SearchMethod):
    """Gives every individual a few of a generation's instances, and only the promising the rest.

    With `mode=on`, settings that cannot race are refused. With `auto`, which presets use, the run
    halves as often as its other settings allow, and so perhaps not at all. Nor does it race on an
    accelerator, which a heat is too small to fill.
    """

    name, order = "racing", Order.RACING
    mode: Literal["off", "on", "auto"] = setting("off", "whether to race; auto does where it can")
    halvings: int = setting(2, "how often the better half goes on, to twice the instances", 1, 10)
    pieces: int = setting(1, "the shorter instances that replace each training instance", 1, 1024)

    def is_on(self, recipe: Recipe) -> bool:
        """Whether the config demands a race, or allows one that can be run."""
        if self.mode == "auto":
            return not runtime.on_accelerator() and self._most_halvings(recipe) > 0
        return self.mode == "on"

    def apply(self, recipe: Recipe) -> Recipe:
        """Fills the slot `race`, and with `pieces` shortens the training instances."""
        if self.mode == "on" and (obstacle := self._obstacle(recipe, self.halvings)):
            raise InputError(f"config.racing.mode=on: {obstacle}")
        recipe = recipe.replace(race=Race(self._most_halvings(recipe)))
        if self.pieces == 1:
            return recipe
        count = recipe.config.instances * self.pieces
        shorter = self._in_pieces(recipe, count)
        wrappers = (lambda whole: shorter, *recipe.around_problem)
        return recipe.replace(around_problem=wrappers, instances=count)

    def _most_halvings(self, recipe: Recipe) -> int:
        possible = (n for n in range(self.halvings, 0, -1) if not self._obstacle(recipe, n))
        return next(possible, 0)

    def _obstacle(self, recipe: Recipe, halvings: int) -> str | None:
        """Says why the recipe cannot race with this many halvings, or returns None."""
        config, task, race = recipe.config, recipe.task, Race(halvings)
        if not isinstance(task, Simulation):
            return f"the task {task.name} is no simulation"
        if recipe.per_case:
            return (
                "lexicase selection, bagging and boosting need every individual's cost on every "
                "instance, and a race does not measure those"
            )
        if config.objectives or config.pareto.method != "none":
            return "a race keeps the best on one objective, so it cannot serve a Pareto search"
        if config.instances * self.pieces % race.parts:
            return (
                f"{halvings} halvings need config.instances × config.racing.pieces to be a "
                f"multiple of {race.parts}, not {config.instances * self.pieces}"
            )
        if config.population_size < (least := 2 * max(config.elites, 1) * race.parts):
            return (
                f"{halvings} halvings need a config.population_size of {least} or more, so that "
                f"the finalists are twice config.elites ({config.elites})"
            )
        if self.pieces > 1 and ("train" in task.sizes or not task.shortened(1 / self.pieces)):
            return f"config.racing.pieces must be 1, for {config.scenario} has no shorter instances"
        return None

    def _in_pieces(self, recipe: Recipe, count: int) -> Problem:
        """The task's training problem on `count` instances, each a piece of the usual length."""
        changes = recipe.task.shortened(1 / self.pieces) | {"instances": count}
        config = with_overrides(recipe.config, changes)
        task = type(recipe.task).of(config)
        task.given = recipe.task.given
        task.config = with_overrides(config, task.load(config) or {})
        return task.problem(recipe.evaluated or recipe.genome)


PLUGINS = (Racing,)
