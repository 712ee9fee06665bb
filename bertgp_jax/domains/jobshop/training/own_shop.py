"""Training on a user's history never ends below the named rules, and says so if it only ties."""

import msgspec
import numpy as np

from bertgp_jax.domains.jobshop.model import given
from bertgp_jax.domains.jobshop.training import profiles
from bertgp_jax.domains.jobshop.training.sources import HISTORY
from bertgp_jax.domains.jobshop.training.task import JobShop
from bertgp_jax.runs.config.recipe import Choice, Recipe, SearchMethod
from bertgp_jax.runs.run import Run
from bertgp_jax.runs.store import folder


class OwnShop(SearchMethod):
    """Stores the profile of a user's shop. On a history, the named rules also join the search."""

    name, order = "own_shop", 200  # after given rules, and after simplification

    def is_on(self, recipe: Recipe) -> bool:
        return isinstance(recipe.task, JobShop) and bool(recipe.task.shops)

    def apply(self, recipe: Recipe) -> Recipe:
        task, recipe = recipe.task, recipe.add(after=_note_profile)
        if HISTORY not in task.shops:
            return recipe
        if "parsing" in recipe.offers and recipe.evaluated is None:
            named = [
                x
                for x in map(task.read, task.baselines.values())
                if all(map(recipe.genome.holds, x))
            ]
            room = max(recipe.config.population_size // 2 - len(recipe.given), 0)
            recipe = recipe.replace(given=(*recipe.given, *named[:room]))
        return recipe if recipe.choose else recipe.add(after=_no_worse_than_named)


def _no_worse_than_named(run: Run, chosen: Choice) -> Choice:
    """Takes the best named pair instead, if that does better on the validation weeks."""
    task = run.setup.task
    rivals = [chosen.rules, *map(task.read, task.baselines.values())]
    best = int(np.argmin(run.evaluator.validate(rivals, run.setup.trial_instances)))
    return Choice(rivals[best]) if best else chosen


def _note_profile(run: Run, chosen: Choice) -> Choice:
    shops = run.setup.task.shops
    if run.path:
        shop = (shops.get(HISTORY) or shops["train"])[0]
        jobs = given.periods(shop.jobs)["train"] if HISTORY in shops else shop.jobs
        profile = profiles.profile_of(jobs, shop.site, shop.has_due_dates)
        folder.write_json(run.path / profiles.FILE, msgspec.to_builtins(profile))
    return chosen
