"""A run as a recipe's hooks receive it: its rules, its champion and its further searches."""

import functools
import itertools

from bertgp_jax.analysis import choice
from bertgp_jax.genomes.expression import Rules
from bertgp_jax.runs.config.recipe import Choice
from bertgp_jax.runs.config.setup import Setup
from bertgp_jax.runs.evolve import evolve
from bertgp_jax.runs.run_state import RunState
from bertgp_jax.runs.store import folder


class Run(RunState):
    """One seed's search. `RunState` has its attributes, its metrics and its checkpoints."""

    def start(self) -> None:
        """Calls the recipe's `before` hooks, and then resumes from any checkpoint."""
        for step in self.setup.recipe.before:
            step(self)
        self.resume()

    def stage(self, name: str, setup: Setup) -> "Run":
        """Evolves a further search in the subfolder `name`, and counts its simulations here."""
        path = self.path / folder.STAGES / name if self.path else None
        if path:
            path.mkdir(parents=True, exist_ok=True)
        stage = Run(setup, path, self.show, notes_champions=self.notes_champions)
        stage.resume()
        evolve([stage], name)
        self.evaluator.simulations += stage.simulations
        return stage

    def individuals(self) -> list[Rules]:
        """Returns each individual's rules, in the population's order."""
        return [*map(self._rules_of, range(len(self.population.fitness)))]

    def ranked(self) -> list[tuple[float, Rules]]:
        """Returns each individual's fitness and rules, fittest first."""
        entries = zip(self.population.fitness.tolist(), self.individuals(), strict=True)
        return sorted(entries, key=lambda entry: entry[0])

    def distinct(self) -> list[Rules]:
        """Returns the rules of one individual for each distinct fitness, fittest first."""
        groups = itertools.groupby(self.ranked(), key=lambda entry: entry[0])
        return [next(group)[1] for _, group in groups]

    def champions(self) -> list[Rules]:
        """Returns the rules of each generation's best individual."""
        task = self.setup.task
        return [task.read([row[role] for role in task.roles]) for row in self.history]

    def champion(self) -> Rules:
        """Returns the rules of the last generation's best individual.

        With `config.validation_instances`, those choose among the last generation and all
        champions. After a race, only as many of the last generation compete as it had finalists.
        """
        last, count = [rules for _, rules in self.ranked()], self.setup.config.validation_instances
        if race := self.setup.recipe.race:
            last = last[: race.finalists(len(last))]
        return choice.champion(self.evaluator, last + self.champions(), count) if count else last[0]

    def choice(self) -> Choice:
        """Returns the rules that the search puts forward, after the recipe's `after` hooks."""
        recipe = self.setup.recipe
        chosen = recipe.choose(self) if recipe.choose else Choice(self.champion())
        return functools.reduce(lambda chosen, step: step(self, chosen), recipe.after, chosen)
