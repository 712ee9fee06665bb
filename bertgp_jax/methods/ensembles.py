"""Ensembles of small rules, after Wang, Mei and Zhang (GECCO 2019).

An ensemble adds its members' scores, so it is itself a rule: their sum.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bertgp_jax.analysis.choice import growing_ensemble
from bertgp_jax.backend.batching import batched, running_sum
from bertgp_jax.errors import InputError
from bertgp_jax.evolution.breeding import side_key
from bertgp_jax.evolution.types import (
    Breeder,
    Genomes,
    Population,
    Problem,
    ProblemState,
    Proposal,
)
from bertgp_jax.genomes.expression import MAX_DEPTH, MAX_NODES, Expression, Rules
from bertgp_jax.genomes.tree.tree import choose
from bertgp_jax.methods.order import Order
from bertgp_jax.runs.config.recipe import Choice, Recipe, SearchMethod
from bertgp_jax.runs.run import Run
from bertgp_jax.settings import setting


def summed(members: Sequence[Expression]) -> Expression:
    """Adds the members' expressions, from left to right."""
    return functools.reduce(lambda a, b: Expression("+", (a, b)), members)


def ensemble_of(members: Sequence[Rules]) -> Choice:
    """Makes the choice whose rule for each role is the sum of the members' rules."""
    return Choice(tuple(map(summed, zip(*members, strict=True))), tuple(members))


def restarting(breeder: Breeder, sample: Callable[[Array], Any], cycle: int) -> Breeder:
    """Wraps a breeder, so that it starts again from random genomes every `cycle` generations."""

    def init(key: Array, population: Population) -> dict[str, Any]:
        return {"age": jnp.zeros((), int), "inner": breeder.init(key, population)}

    def propose(key: Array, state: Any, population: Population, n: int) -> Proposal:
        bred, inner, info = breeder.propose(key, state["inner"], population, n)
        age, keys = (state["age"] + 1) % cycle, jax.random.split(side_key(key, "restart"), n)
        genomes = lax.cond(age == 0, lambda: batched(sample)(keys), lambda: bred)
        return genomes, {"age": age, "inner": inner}, info

    return Breeder(init, propose)


def in_cycles(problem: Problem, cases: int, cycle: int, boosting: bool) -> Problem:
    """Wraps a problem, so that its training cases and their weights stay fixed within a cycle.

    Bagging draws new cases for each cycle. Boosting keeps them, and shifts weight to those on which
    the last cycle's champion fell furthest behind the best of its population.

    Args:
        problem: A problem whose extras are the `[P, cases]` objective on each case.
        cases: The number of training cases.
        cycle: The generations in a cycle.
        boosting: True for boosting, and false for bagging.
    """

    def init(key: Array) -> dict[str, Array]:
        even = jnp.full(cases, 1 / cases, float)
        return {"age": jnp.zeros((), int), "key": jax.random.key_data(key), "weights": even}

    def update(key: Array, held: Any, population: Population) -> dict[str, Array]:
        age = (held["age"] + 1) % cycle
        after = held | {"weights": reweighted(held["weights"], population)}
        chosen = choose(age == 0, after if boosting else init(key), held)
        return chosen | {"age": age}

    def sample(key: Array, held: Any) -> tuple[Any, Array]:
        key = jax.random.wrap_key_data(held["key"], impl="threefry2x32")
        return problem.sample(key, ()), held["weights"]

    def evaluate(genomes: Genomes, data: Any) -> tuple[Array, Array]:
        _, values = problem.evaluate(genomes, data[0])
        return running_sum((values * data[1]).T)[:, None], values

    return Problem(sample, evaluate, ProblemState(init, update))


def reweighted(weights: Array, population: Population) -> Array:
    """Updates the `[cases]` weights of boosting.

    The champion's regret on a case is its cost less the population's least cost there. Each weight
    is multiplied by exp(regret / largest regret), and the weights are then scaled to sum to 1.
    """
    values = population.extras
    regret = jnp.nan_to_num(values[population.fitness.argmin()] - values.min(axis=0), posinf=0)
    weights *= jnp.exp(regret / jnp.where(regret.max() > 0, regret.max(), 1))
    return weights / weights.sum()


class Ensemble(SearchMethod):
    """The base of the methods that `config.ensemble.method` chooses among."""

    key, group, order = "ensemble.method", "ensemble", Order.ENSEMBLE
    needs: tuple[str, ...] = ("instances",)
    members: int = setting(4, "the number of rules in the ensemble", 2, 100)

    def check_room(self, recipe: Recipe) -> None:
        """Refuses settings under which the members' sum could exceed an expression's limits."""
        trees = recipe.config.trees
        nodes = min(trees.max_nodes, 3**trees.max_depth // 2) + 1
        if self.members * nodes > MAX_NODES or self.members + trees.max_depth > MAX_DEPTH:
            raise InputError(
                f"an ensemble's sum may have {MAX_NODES} nodes and depth {MAX_DEPTH} at most: "
                "lower config.ensemble.members or config.trees.max_nodes"
            )


class Bagging(Ensemble):
    """Evolves the members in turn, each in a cycle of generations with its own training cases."""

    name, boosts = "bagging", False

    def apply(self, recipe: Recipe) -> Recipe:
        """Restarts the search in each cycle, and chooses the sum of the cycles' champions."""
        self.check_room(recipe)
        cycle, sample = -(-(recipe.horizon() + 1) // self.members), recipe.sample
        settings = recipe.config.instances, cycle, self.boosts

        cycles = _Cycles(cycle, self.members)
        if recipe.config.time_limit is not None:
            recipe = recipe.add(during=cycles.cut)
        return recipe.replace(
            per_case=True,
            around_generation=lambda make: restarting(make(), sample, cycle),
            choose=cycles.ensemble,
            time_up=cycles.time_up,
        ).add(around_problem=lambda problem: in_cycles(problem, *settings))


class _Cycles(NamedTuple):
    """Tracks a run's cycles. One ends after `length` generations, or its share of a time limit."""

    length: int
    members: int

    def ends(self, run: Run) -> list[int]:
        """Lists the last generation of each cycle so far, including the current cycle."""
        cuts, ends = run.memory.get("cuts", np.zeros(0, int)).tolist(), [-1]
        for last in (*cuts, len(run.history) - 1):
            ends += [*range(ends[-1] + self.length, last, self.length), last]
        return ends[1:]

    def cut(self, run: Run) -> None:
        """Ends the current cycle early, if its share of the time limit is used."""
        if (begun := len(self.ends(run))) < self.members and run.has_used(begun / self.members):
            cuts = run.memory.get("cuts", np.zeros(0, int))
            run.memory["cuts"] = np.append(cuts, len(run.history) - 1)
            _, breeder, problem = state = run.state
            last = {"age": jax.device_put(np.array(self.length - 1, problem["age"].dtype))}
            run.advance(state._replace(breeder=breeder | last, problem=problem | last))

    def time_up(self, run: Run) -> bool:
        """Whether the last cycle has begun, and the time limit or an earlier cut ends it."""
        ends = [-1, *self.ends(run)]
        is_whole = "cuts" in run.memory and ends[-1] - ends[-2] == self.length
        return len(ends) > self.members and (is_whole or run.has_used(1))

    def ensemble(self, run: Run) -> Choice:
        """Sums the last champion of each cycle."""
        best = run.champions()
        return ensemble_of([best[end] for end in self.ends(run)])


class Boosting(Bagging):
    """Like bagging, but each cycle keeps the cases and weighs the hard ones more."""

    name, boosts = "boosting", True


class Niches(Ensemble):
    """Adds up the winners of the best niches, for as long as each helps in validation."""

    name, order, excludes = "niches", Order.NICHE_ENSEMBLE, ("archive",)

    def apply(self, recipe: Recipe) -> Recipe:
        """Turns clearing on, and chooses the members from the last generation."""
        self.check_room(recipe)
        if recipe.config.niching.method == "none":
            recipe = recipe.with_settings({"niching.method": "clearing"})

        def members(run: Run) -> Choice:
            best = run.distinct()[: self.members]
            sums = [ensemble_of(best[: n + 1]).rules for n in range(len(best))]
            values = run.evaluator.validate(sums, run.setup.trial_instances)
            return ensemble_of(best[: growing_ensemble(values)])

        return recipe.replace(choose=members)


PLUGINS = (Bagging, Boosting, Niches)
