"""Training on a user's history starts from the named rules, and never ends below them."""

import msgspec
import numpy as np

from bertgp_jax.domains.jobshop.training import profiles
from bertgp_jax.domains.jobshop.training.sources import HISTORY, training_orders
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
            pairs = (task.as_start(task.read(texts)) for texts in task.starting_pairs.values())
            named = [rules for rules in pairs if all(map(recipe.genome.holds, rules))]
            room = max(recipe.config.population_size // 2 - len(recipe.given), 0)
            recipe = recipe.replace(given=(*recipe.given, *named[:room]))
        return recipe if recipe.choose else recipe.add(after=_no_worse_than_named)


def _no_worse_than_named(run: Run, chosen: Choice) -> Choice:
    """Takes the best named pair instead, if that does better in validation."""
    task = run.setup.task
    rivals = [chosen.rules, *map(task.read, task.starting_pairs.values())]
    best = int(np.argmin(run.evaluator.validate(rivals, run.setup.trial_instances)))
    return Choice(rivals[best]) if best else chosen


def _note_profile(run: Run, chosen: Choice) -> Choice:
    shops = run.setup.task.shops
    if run.path:
        shop = (shops.get(HISTORY) or shops["train"])[0]
        jobs = training_orders(shop, run.setup.config)
        profile = profiles.profile_of(jobs, shop.site, shop.has_due_dates)
        folder.write_json(run.path / profiles.FILE, msgspec.to_builtins(profile))
    return chosen
