"""A map of a table's rows with a formula for each axis, so that new rows can be placed on it.

GP-MaL (Lensen, Xue and Zhang, 2019) keeps each row's neighbours near, and GP-tSNE (Lensen,
Xue and Zhang, 2021) takes t-SNE's cost. Ours see a sample of the rows, and keep the best map of
each size as it grows. Our first cost is smooth, which lets small edits show their gain.
"""

import math
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
import scipy  # its subpackages load when they are used
from ml_collections import ConfigDict

from bertgp_jax.analysis import algebra
from bertgp_jax.backend.batching import capacity, rows
from bertgp_jax.domains.tables.data.examples import Target
from bertgp_jax.domains.tables.embeddings import problem as costs
from bertgp_jax.domains.tables.formulas.target import in_range
from bertgp_jax.domains.tables.models.model import MAX_AXES, Model, renamed, values_on
from bertgp_jax.domains.tables.models.scores import shuffled
from bertgp_jax.domains.tables.search import STEP
from bertgp_jax.domains.tables.task import Found, TableTask
from bertgp_jax.errors import InputError
from bertgp_jax.evolution.types import Population, Problem
from bertgp_jax.genomes.expression import Expression, Rules
from bertgp_jax.genomes.primitives import Primitives
from bertgp_jax.genomes.representation import Representation, Vocabulary
from bertgp_jax.runs.config.recipe import Recipe, SearchMethod
from bertgp_jax.runs.run import Run
from bertgp_jax.settings import setting

FUNCTIONS = ("+", "-", "*", "max", "min", "if")
TERMS = (1, 2, 3, 4, 6, 8, 11, 14, 18)
"""The numbers of inputs in an axis of the maps that start from principal components."""


class Embeddings(TableTask):
    """Evolves a map of a table's rows. A target column, such as labels, is only left out."""

    name, offers, exact = "embedding", (), -np.inf
    usual_functions = FUNCTIONS
    components: int = setting(2, "the number of axes of a map", 1, MAX_AXES)
    keeps: Literal["neighbours", "tsne"] = setting(
        "neighbours", "what a map keeps: GP-MaL's neighbours, or t-SNE's similarities"
    )

    @classmethod
    def roles_of(cls, config: ConfigDict) -> tuple[str, ...]:
        return tuple(f"axis_{k + 1}" for k in range(config.table.components))

    def prepare(self, config: ConfigDict) -> None:
        self.roles, self.objectives = self.roles_of(config), ("embedding_cost",)
        self._sample = self.seen[shuffled(config.seed, len(self.seen))[: costs.MAX_ROWS]]
        self._terminals = {f"x{i}": in_range(f"x{i}", x) for i, x in enumerate(self._sample.T)}
        viewed = np.stack([*map(values_on(self._sample), self._terminals.values())], axis=1)
        self._given = self._neighbourhoods(viewed, self._sample)
        self.data = jax.tree.map(jnp.asarray, self._given)
        functions = self.functions_of(config)
        width, is_plain = len(self._terminals), config.genome == "tree" and not config.trees.grammar
        self.compiled_in = () if is_plain else (*self.input_names(),)
        terminals = tuple(f"x{i}" for i in range(4 * capacity(width, 16) if is_plain else width))
        self.vocabulary = Vocabulary(Primitives(terminals, functions), self.components)

    def problem(self, genome: Representation, per_case: bool = False) -> Problem:
        return costs.embeddings(genome, self.keeps)

    def express(self, genome: Representation, individual: Population) -> Rules:
        """The formula of each axis, with the factor that the search gave it."""
        axes = [renamed(each, self._terminals) for each in genome.expressions(individual.genomes)]
        with np.errstate(all="ignore"):
            places = self._places(axes, self._sample, self._given)
            factors = [costs.standardised(each, self._given, np)[1] for each in places]
        return _scaled([*map(algebra.simplified, axes)], np.nan_to_num(factors))

    def models(self, genome: Any, found: Found) -> list[tuple[Model, float]]:
        models, least = [], np.inf
        for each in found[0]:
            if each.objectives[0] < (1 - STEP / 2) * least or each is found[0][-1]:
                least, axes = float(each.objectives[0]), self._stretched(self.express(genome, each))
                error = self._cost(self._places(axes, self._sample, self._given), self._given)
                models.append(Model(self.examples.schema, axes, error=error))
        if not models:
            raise InputError("no formula is finite on these rows; rescale the columns")
        return [(model, math.log(max(model.error, 1e-3))) for model in models]

    def principal(self) -> list[tuple[Rules, float]]:
        """Maps whose axes add and subtract the heaviest inputs of the principal components."""
        centred = self._given.inputs[: len(self._terminals), : len(self._sample)].T
        centred = centred - centred.mean(axis=0)
        loadings = np.linalg.svd(centred, full_matrices=False)[2]
        axes, found = loadings[np.arange(self.components) % len(loadings)], []
        for count in (count for count in TERMS if count <= centred.shape[1]):
            rules = tuple(_signed_sum(axis, np.argsort(-abs(axis))[:count]) for axis in axes)
            with np.errstate(all="ignore"):
                places = self._places(rules, centred, self._given)
                places = np.array([costs.standardised(x, self._given, np)[0] for x in places])
            found.append((rules, self._cost(places, self._given)))
        return found

    def error(self, rules: Rules, inputs: np.ndarray, target: Target) -> float:
        some = inputs[shuffled(0, len(inputs))[: costs.MAX_ROWS]]
        given = self._neighbourhoods(some[:, :1], some)
        return self._cost(self._places(rules, some, given), given)

    def _neighbourhoods(self, viewed: np.ndarray, some: np.ndarray) -> costs.Neighbourhoods:
        if len(some) < 2:
            raise InputError("a map needs 2 rows or more, and there is only 1 sample")
        return costs.neighbourhoods(viewed, some)

    def _places(self, axes: Any, some: np.ndarray, given: costs.Neighbourhoods) -> np.ndarray:
        return np.stack([*map(values_on(some), axes)])[:, np.arange(len(given.shares)) % len(some)]

    def _cost(self, places: np.ndarray, given: costs.Neighbourhoods) -> float:
        with np.errstate(all="ignore"):
            cost = float(costs.cost(self.keeps, places, given, np))
        return cost if np.isfinite(places).all() and cost == cost else np.inf

    def _stretched(self, axes: Rules) -> Rules:
        """Fits a factor for each axis. In the search, all axes were equally wide."""
        places, count = self._places(axes, self._sample, self._given), len(axes)
        options = {"maxfev": 20 * count, "initial_simplex": np.eye(count + 1, count, -1) / 2}

        def stretch(logs: np.ndarray) -> np.ndarray:
            """The factors. GP-MaL's cost always gains by a larger map, so it keeps the size."""
            return np.exp(logs if self.keeps == "tsne" else logs - logs.mean())

        def cost(logs: np.ndarray) -> float:
            return self._cost(stretch(logs)[:, None] * places, self._given)

        best = scipy.optimize.minimize(cost, np.zeros(count), method="Nelder-Mead", options=options)
        factors = stretch(best.x) * [float(each.arguments[0].head) for each in axes]
        return _scaled([each.arguments[1] for each in axes], factors)


class PrincipalStart(SearchMethod):
    """Adds maps from sparse principal components to the first generation.

    Random first axes often point so badly that the search never finds the data's main ones.
    """

    name, group, order = "principal_start", "fit", 86
    principal_start: bool = setting(True, "whether a map's search also starts from sparse PCA")

    def is_on(self, recipe: Recipe) -> bool:
        is_map = isinstance(recipe.task, Embeddings)
        return self.principal_start and is_map and "parsing" in recipe.genome.offers

    def apply(self, recipe: Recipe) -> Recipe:
        return recipe.add(during=_replace_the_worst)


def _replace_the_worst(run: Run) -> None:
    """Replaces the first generation's worst on the host, so one program serves many tables."""
    if len(run.history) > 1:
        return
    genome, population = run.setup.genome, run.population
    found = [each for each in run.setup.task.principal() if all(map(genome.holds, each[0]))]
    if found := found[-(len(population.fitness) // 2) :]:
        rules, values = zip(*found, strict=True)
        new = jax.device_get(Population(genome.encode(rules), jnp.array(values)[:, None]))
        kept = rows(population, population.fitness.argsort(kind="stable")[: -len(found)])
        both = jax.tree.map(lambda a, b: np.concatenate([a, b], dtype=a.dtype), kept, new)
        run.advance(run.state._replace(population=jax.device_put(both)))


def _signed_sum(loadings: np.ndarray, inputs: np.ndarray) -> Expression:
    total = Expression(f"x{inputs[0]}")
    for i in inputs[1:]:
        sign = "+" if loadings[i] * loadings[inputs[0]] > 0 else "-"
        total = Expression(sign, (total, Expression(f"x{i}")))
    return total


def _scaled(axes: Any, factors: Any) -> Rules:
    rounded = (Expression(float(f"{factor:.2g}")) for factor in factors)
    return tuple(Expression("*", pair) for pair in zip(rounded, axes, strict=True))
