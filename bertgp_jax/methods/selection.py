"""The default selection. To replace it, write a method with the same `key`."""

from bertgp_jax.evolution.selection import tournament
from bertgp_jax.methods.order import Order
from bertgp_jax.runs.config.recipe import Recipe, SearchMethod
from bertgp_jax.settings import setting


class Tournament(SearchMethod):
    """Selects each parent as the fittest of a few random rivals."""

    name, key, default, group, order = "tournament", "selection", True, "", Order.DEFAULT_SELECTION
    tournament_size: int = setting(3, "the rivals for each parent", 1, 1000)

    def apply(self, recipe: Recipe) -> Recipe:
        """Fills the slot `select`."""
        return recipe.replace(select=tournament(self.tournament_size))


PLUGINS = (Tournament,)
