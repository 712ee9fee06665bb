"""The usual selection. Another one is a method with the same `key`."""

from bertgp_jax.evolution.selection import tournament
from bertgp_jax.runs.config.recipe import Recipe, SearchMethod
from bertgp_jax.settings import setting


class Tournament(SearchMethod):
    name, key, default, group, order = "tournament", "selection", True, "", -10
    tournament_size: int = setting(3, "rivals for each parent", 1, 1000)

    def apply(self, recipe: Recipe) -> Recipe:
        return recipe.replace(select=tournament(self.tournament_size))


PLUGINS = (Tournament,)
