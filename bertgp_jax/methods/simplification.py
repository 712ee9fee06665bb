"""Simplifies the champion, and if asked the parents of every few generations."""

from bertgp_jax.analysis.simplify import METHODS, Simplifier
from bertgp_jax.errors import InputError, looked_up
from bertgp_jax.methods.order import Order
from bertgp_jax.runs.config.recipe import Choice, Recipe, SearchMethod
from bertgp_jax.runs.run import Run
from bertgp_jax.settings import setting


class Simplification(SearchMethod):
    """Shortens rules by the methods of `analysis/simplify.py`."""

    name, order = "simplify", Order.START_AND_FINISH
    methods: tuple[str, ...] = setting((), f"any of {', '.join(METHODS)}")
    every: int = setting(0, "generations between simplifications of the parents", 0, 1_000_000)
    tolerance: float = setting(0.01, "the relative loss in validation that is accepted", 0, 100)
    threshold: float = setting(0.01, "what the numerical method counts as negligible", 0, 1)

    def is_on(self, recipe: Recipe) -> bool:
        """Whether the config asks for any simplification."""
        return bool(self.methods or self.every)

    def needed(self) -> tuple[str, ...]:
        """Lists the needs, which depend on the methods and on whether parents are simplified."""
        needs = ["instances"]
        if {"numerical", "phenotypic"} & set(self.methods):
            needs.append("decisions")
        if self.every:
            needs.append("parsing")
        return tuple(needs)

    def apply(self, recipe: Recipe) -> Recipe:
        """Adds the steps that simplify the parents and the champion."""
        looked_up("method in config.simplify.methods:", self.methods, dict.fromkeys(METHODS))
        if self.every and not set(self.methods) - {"pruning"}:
            raise InputError(
                "config.simplify.every needs config.simplify.methods other than pruning"
            )
        return recipe.add(during=self._parents, after=self._champion)

    def _simplifier(self, run: Run) -> Simplifier:
        count, races = run.setup.trial_instances, run.setup.recipe.race is not None
        return Simplifier(run.evaluator, self.methods, count, self.tolerance, self.threshold, races)

    def _champion(self, run: Run, chosen: Choice) -> Choice:
        short = self._simplifier(run).one(chosen.rules)
        return chosen._replace(rules=short, unsimplified=chosen.rules)

    def _parents(self, run: Run) -> None:
        """Replaces each individual by its simplified form, which keeps its fitness."""
        if self.every and not len(run.history) % self.every:
            genome, parents = run.setup.genome, run.individuals()
            shorter = self._simplifier(run).many(parents, parents[run.population.fitness.argmin()])
            both = zip(parents, shorter, strict=True)
            kept = [new if all(map(genome.holds, new)) else old for old, new in both]
            population = run.state.population._replace(genomes=genome.encode(kept))
            run.advance(run.state._replace(population=population))


PLUGINS = (Simplification,)
