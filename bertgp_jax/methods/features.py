"""Feature selection: preliminary runs vote on the terminals, and the main run uses only those.

These first stages are ordinary runs of the same method, in subfolders, so they can resume.
"""

import abc
import functools
from typing import Any, Literal

import jax
import numpy as np

from bertgp_jax.analysis import importance
from bertgp_jax.backend.batching import batched, rows
from bertgp_jax.backend.programs import Program
from bertgp_jax.evolution.breeding import generation_key, side_key
from bertgp_jax.genomes.expression import Rules
from bertgp_jax.methods.order import Order
from bertgp_jax.runs.config.recipe import Recipe, SearchMethod
from bertgp_jax.runs.run import Run
from bertgp_jax.settings import setting

MIMIC_CANDIDATES = 1000
"""How many random individuals are searched for ones that mimic the promising rules."""


class _Selection(SearchMethod):
    """The base of the methods that select terminals by a vote."""

    key, group, order = "features.selection", "features", Order.START_AND_FINISH
    voters: int = setting(10, "the individuals that vote on the terminals", 1, 1000)
    generations: int = setting(30, "the generations of a first stage", 0, 1_000_000)
    adaptation: Literal["none", "replace", "mimic"] = setting(
        "none", "how a first stage's promising rules enter the main run"
    )

    def needed(self) -> tuple[str, ...]:
        """Lists the needs, which grow if rules are carried into the main run."""
        more = {"none": (), "replace": ("parsing",), "mimic": ("parsing", "decisions")}
        return ("instances", *more[self.adaptation])

    def apply(self, recipe: Recipe) -> Recipe:
        """Adds the first stages and the vote as a step before the search."""
        return recipe.add(before=self._select_terminals)

    @abc.abstractmethod
    def first_stages(self, run: Run) -> tuple[list[Run], list[Rules]]:
        """Runs the first stages. Returns their runs, and the individuals that vote."""

    def stage(self, run: Run, number: int, count: int, changes: dict[str, Any]) -> Run:
        """Runs one of `count` first stages, which share half of any time limit."""
        if (limit := run.setup.config.time_limit) is not None:
            changes |= {"time_limit": limit / (2 * count)}
        seed = np.random.SeedSequence([run.setup.config.seed, number]).generate_state(1)[0] >> 1
        changes |= {"seed": seed, "generations": self.generations}
        changes |= {"features.selection": "none", "ensemble.method": "none"}
        return run.stage(str(number + 1), run.setup.changed(changes))

    def _select_terminals(self, run: Run) -> None:
        """Holds the vote, and gives the run a setup with the selected terminals."""
        (stages, voters), setup, config = self.first_stages(run), run.setup, run.setup.config
        mean = functools.partial(run.evaluator.validate, count=setup.trial_instances)
        selected = tuple(importance.elected(mean, voters, config.trees.terminals))
        changes = {"trees.terminals": selected, "initial_rules": (), "features.selection": "none"}
        run.setup, run.selected_terminals = setup.changed(changes), selected
        carried = list(setup.recipe.given)
        if self.adaptation != "none":
            ranked = sorted((e for stage in stages for e in stage.ranked()), key=lambda e: e[0])
            promising = ranked[: importance.knee([fitness for fitness, _ in ranked])]
            carried += [rules for _, rules in promising]
        if carried := list(dict.fromkeys(carried))[: config.population_size]:
            carried = _mimics(run, carried, voters[0]) if self.adaptation == "mimic" else carried
            dropped = set(config.trees.terminals) - set(selected)
            adapted = [tuple(map(str, importance.without(rules, dropped))) for rules in carried]
            run.setup = setup.changed(changes | {"initial_rules": tuple(dict.fromkeys(adapted))})
        # Voting cannot be cut short, and the main run must still get its half.
        run.untimed = max(run.seconds - (config.time_limit or np.inf) / 2, 0)


class Voting(_Selection):
    """Selects terminals by a vote among the champions of separate runs."""

    name = "voting"

    def first_stages(self, run: Run) -> tuple[list[Run], list[Rules]]:
        """Runs one first stage for each voter."""
        stages = [self.stage(run, number, self.voters, {}) for number in range(self.voters)]
        return stages, [stage.ranked()[0][1] for stage in stages]


class TwoStage(_Selection):
    """Selects terminals by a vote among the best niches of one run on shorter simulations."""

    name = "two_stage"
    job_share: float = setting(
        0.5, "the first stage's simulation length, as a share of the usual", 0.001, 1
    )

    def first_stages(self, run: Run) -> tuple[list[Run], list[Rules]]:
        """Runs a single first stage, with clearing."""
        shorter = run.setup.task.shortened(self.job_share)
        stage = self.stage(run, 0, 1, {"niching.method": "clearing", **shorter})
        return [stage], stage.distinct()[: self.voters]


def _mimics(run: Run, individuals: list[Rules], champion: Rules) -> list[Rules]:
    """Replaces each rule by the random rule on the selected terminals that decides most alike."""
    genome, key = run.setup.genome, generation_key(np.uint32(run.setup.config.seed), 0)
    keys = jax.random.split(side_key(key, "mimics"), MIMIC_CANDIDATES)
    drawn = jax.device_get(Program(batched(genome.sample))(keys))
    offered = zip(*(genome.expressions(rows(drawn, i)) for i in range(len(keys))), strict=True)
    primitives = run.setup.task.all_primitives
    choices = [decisions.choices(primitives) for decisions in run.evaluator.decisions(champion)]
    by_role = map(importance.mimics, zip(*individuals, strict=True), offered, choices)
    return list(zip(*by_role, strict=True))


PLUGINS = (Voting, TwoStage)
