"""Feature selection: first-stage runs vote on the terminals, and the run proper has only those.

The first stages are ordinary runs of the same method, in subfolders, so they resume like any other.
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
from bertgp_jax.runs.config.recipe import Recipe, SearchMethod
from bertgp_jax.runs.run import Run
from bertgp_jax.settings import setting

OFFERED = 1000
"""How many random individuals are offered as mimics."""


class _Selection(SearchMethod):
    key, group, order = "features.selection", "features", 90
    voters: int = setting(10, "individuals that vote on the terminals", 1, 1000)
    generations: int = setting(30, "of a first stage", 0, 1_000_000)
    adaptation: Literal["none", "replace", "mimic"] = setting("none", "of its promising rules")

    def needed(self) -> tuple[str, ...]:
        more = {"none": (), "replace": ("parsing",), "mimic": ("parsing", "decisions")}
        return ("instances", *more[self.adaptation])

    def apply(self, recipe: Recipe) -> Recipe:
        return recipe.add(before=self._narrow)

    @abc.abstractmethod
    def first_stages(self, run: Run) -> tuple[list[Run], list[Rules]]:
        """They, and their voters."""

    def stage(self, run: Run, number: int, count: int, changes: dict[str, Any]) -> Run:
        """The `count` first stages share half of any time limit."""
        if (limit := run.setup.config.time_limit) is not None:
            changes |= {"time_limit": limit / (2 * count)}
        seed = np.random.SeedSequence([run.setup.config.seed, number]).generate_state(1)[0] >> 1
        changes |= {"seed": seed, "generations": self.generations}
        changes |= {"features.selection": "none", "ensemble.method": "none"}
        return run.stage(str(number + 1), run.setup.changed(changes))

    def _narrow(self, run: Run) -> None:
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
        # Voting cannot be cut short, and the run proper must still get its half.
        run.untimed = max(run.seconds - (config.time_limit or np.inf) / 2, 0)


class Voting(_Selection):
    """The champions of separate runs vote."""

    name = "voting"

    def first_stages(self, run: Run) -> tuple[list[Run], list[Rules]]:
        stages = [self.stage(run, number, self.voters, {}) for number in range(self.voters)]
        return stages, [stage.ranked()[0][1] for stage in stages]


class TwoStage(_Selection):
    """The best niches of one run on shorter simulations vote."""

    name = "two_stage"
    job_share: float = setting(0.5, "the length of its simulations", 0.001, 1)

    def first_stages(self, run: Run) -> tuple[list[Run], list[Rules]]:
        shorter = run.setup.task.shortened(self.job_share)
        stage = self.stage(run, 0, 1, {"niching.method": "clearing", **shorter})
        return [stage], stage.distinct()[: self.voters]


def _mimics(run: Run, individuals: list[Rules], champion: Rules) -> list[Rules]:
    """Random rules on the selected terminals that behave most like these, role by role."""
    genome, key = run.setup.genome, generation_key(np.uint32(run.setup.config.seed), 0)
    drawn = Program(batched(genome.sample))(jax.random.split(side_key(key, "mimics"), OFFERED))
    drawn, primitives = jax.device_get(drawn), run.setup.task.all_primitives
    offered = zip(*(genome.expressions(rows(drawn, i)) for i in range(OFFERED)), strict=True)
    choices = [decisions.choices(primitives) for decisions in run.evaluator.decisions(champion)]
    by_role = map(importance.mimics, zip(*individuals, strict=True), offered, choices)
    return list(zip(*by_role, strict=True))


PLUGINS = (Voting, TwoStage)
