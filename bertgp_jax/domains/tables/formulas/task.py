"""Formulas as a task: for a number, or for the log-odds of each class against the rest."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from bertgp_jax.backend.batching import capacity
from bertgp_jax.domains.tables.data import units
from bertgp_jax.domains.tables.data.examples import Examples, Target
from bertgp_jax.domains.tables.formulas import poles
from bertgp_jax.domains.tables.formulas.fitting import LOGISTIC, SQUARES
from bertgp_jax.domains.tables.formulas.problem import EXACT, formulas, ranges_of
from bertgp_jax.domains.tables.formulas.target import FormulaTarget
from bertgp_jax.domains.tables.models.model import Model, renamed
from bertgp_jax.domains.tables.search import front_of
from bertgp_jax.domains.tables.task import Found, Models, TableTask
from bertgp_jax.errors import InputError
from bertgp_jax.evolution.dominance import nondominated
from bertgp_jax.evolution.types import Population, Problem
from bertgp_jax.genomes.expression import Expression, Rules
from bertgp_jax.genomes.primitives import Primitives
from bertgp_jax.genomes.representation import Representation, Vocabulary
from bertgp_jax.genomes.tree.nonlinearity import order_of
from bertgp_jax.settings import Texts, setting

FUNCTIONS = ("+", "-", "*", "/", "sqrt", "log", "exp", "sin", "cos")
UNIT_CONSTANT_GAIN = 0.5
"""A factor with a unit must leave at most this share of the least error without one."""


class Formulas(TableTask):
    """Evolves formulas. Each of three or more classes has a search, and the run's is the first.

    Attributes:
        checks: By name, what every finished formula must pass. A constraining method adds one.
    """

    name = "formula"
    offers: tuple[str, ...] = ("rows", "formulas")
    roles: tuple[str, ...] = ("formula",)
    usual_functions = FUNCTIONS

    column_units: Texts = setting(
        (), "the columns' units, such as speed=m/s; a column without one is a pure number"
    )
    target_unit: str | None = setting(None, "the unit that the formula must have")
    unit_constant: bool = setting(True, "whether a formula's factor may have a unit, as g has")

    def prepare(self, config: ConfigDict) -> None:
        values, classes, _, weights, _ = self.examples.target
        if len(classes) == 1:
            raise InputError("the target has only one class")
        first = 1 if len(classes) == 2 else 0  # two classes need only one formula
        targets = [values == c for c in range(first, len(classes))] or [values]
        self._steps, verbatim = config.fit.constant_steps, config.trees.grammar is not None
        how = weights, config.seed, config.fit.linear_scaling, verbatim
        self._targets = [FormulaTarget(self.seen, each, *how) for each in targets]
        self._own = self._targets[self.examples.turn]
        if len(targets) > 1:
            self.roles = tuple(f"class_{c + 1}" for c in range(len(targets)))
        self.objectives = ("log_loss" if classes else "squared_error",)
        self.baselines = {"a constant": [str(each.constant) for each in self._targets]}
        self.data, self.exact = self._own.rows(), -np.inf if classes else 10 * EXACT
        functions = self.functions_of(config)
        self._by_order, width = config.complexity == "nonlinearity", self.seen.shape[1]
        has_units = bool(self.column_units) or self.target_unit is not None
        if verbatim or has_units or self._by_order or config.genome != "tree":
            self.compiled_in = [*self.input_names()], self._by_order and self._own.ranges.tolist()
        else:  # With four terminals for each input or more, all are drawn about equally often.
            width = 4 * capacity(width, 16)
        primitives = Primitives(tuple(f"x{i}" for i in range(width)), functions)
        self.vocabulary = Vocabulary(primitives, ranges=self._own.ranges)
        self.checks: dict[str, Callable[[Expression], bool]] = {}
        self._is_first_reader = config.files.reader == "1"
        if has_units:
            self._add_units()

    def _add_units(self) -> None:
        if self.target_unit is not None and self.examples.target.classes:
            raise InputError("target_unit is for a number; classes have none")
        given = self.by_column("units", self.column_units)
        self.units, (*each, result) = units.dimensions(
            [*given, self.target_unit], self._is_first_reader
        )
        self._given_units = [*given, self.target_unit]
        wanted = None if self.target_unit is None else result
        if self._factor_may_have_unit and not units.can_give(each, result):
            wanted = None  # every formula needs such a factor
        self.vocabulary = self.vocabulary._replace(dimensions=each, result=wanted)
        self.dimensions = {f"x{k}": x for k, x in zip(self.examples.kept, each, strict=True)}
        self.offers += ("dimensions",)
        self.checks["units"] = functools.partial(units.is_sound, self.vocabulary)
        self.compiled_in += (each, wanted)

    @property
    def _factor_may_have_unit(self) -> bool:
        return self.unit_constant and self.target_unit is not None and not self._is_first_reader

    def problem(self, genome: Representation, per_case: bool = False) -> Problem:
        loss, own = LOGISTIC if self._own.logistic else SQUARES, self._own
        problem = formulas(genome, loss, own.scaled, self._steps, own.verbatim)
        if self.dimensions:
            problem = units.priced(problem, genome.measures()["dimension_gap"])
        return _with_orders(problem, genome) if self._by_order else problem

    def kept_by(self, genome: Any, population: Population) -> tuple[np.ndarray, np.ndarray]:
        (places, fitness), extras = super().kept_by(genome, population), population.extras
        if self._by_order:
            extras, places = extras
        return places, np.where(extras[1], fitness, np.inf) if self.dimensions else fitness

    def place_of(self, model: Model) -> float:
        if not self._by_order:
            return model.size
        ranges = ranges_of(self.examples.inputs)
        return sum(order_of(each, (*self.terminals,), ranges) for each in model.expressions)

    def express(self, genome: Representation, individual: Population) -> Rules:
        """The formula of this search's class, beside a constant for each other class."""
        own = self.original(self._own.draft(genome, individual))
        return tuple(own if each is self._own else each.constant for each in self._targets)

    def further(self, genome: Any, found: Found) -> tuple[str, Examples] | None:
        turn = len(found)
        is_done = turn == len(self._targets)
        return None if is_done else (f"class-{turn + 1}", self.examples._replace(turn=turn))

    def models(self, genome: Any, found: Found) -> list[tuple[Model, float]]:
        sums: list[tuple[Rules, float]] = [((), 0.0)]
        for target, individuals in zip(self._targets, found, strict=True):
            front = self._finished(genome, target, [target.draft(genome, x) for x in individuals])
            sums = [((*rules, each), total + loss) for rules, total in sums for each, loss in front]
            sums = [sums[i] for i in nondominated([(self._place(x), loss) for x, loss in sums])]
        if not sums:
            raise InputError("no formula of the grammar is finite and keeps the constraints")
        # The misfit is twice the negative log-likelihood of a row, but for a constant.
        return [(self.model(x), loss if self._own.logistic else math.log(loss)) for x, loss in sums]

    def reconsidered(self, run: Any, models: Models) -> Models:
        """Adds models with a pole, or with a factor that has a unit, if no formula is exact."""
        shape, target = run.setup.config.shape, self.examples.target
        if target.classes or self._is_first_reader:
            return models
        tries_poles = shape.pole_check and shape.pole_trial and not shape.monotonic
        if tries_poles and not self._has_exact(models) and poles.has_heavy_tail(target.values):
            models = models + self._with_poles(run, models)
        if not self._factor_may_have_unit:
            return models
        if self.vocabulary.result and self.column_units and not self._has_exact(models):
            models = models + self._with_unit_constants(run, models)
        models = [(self._with_its_unit(model), misfit) for model, misfit in models]
        return models + self._without_offsets(run.setup.genome, models)

    def _has_exact(self, models: Models) -> bool:
        return _best(models).error <= self.exact * self._own.spread**2

    def _with_poles(self, run: Any, models: Models) -> Models:
        """Searches without the pole check, and keeps models whose poles held-back rows confirm."""
        searched, held = map(self.examples.rows, poles.split(self.examples.target.values))
        stage = run.stage("poles", run.setup.changed({"shape.pole_check": False}, searched))
        task, genome, rival = stage.setup.task, stage.setup.genome, _best(models).expressions[0]
        drafts = [
            draft
            for draft in (task._own.draft(genome, each) for each in front_of(stage))
            if not self.checks["shape"](draft)
            and poles.foretells(self.original(draft), rival, held.inputs, held.target)
        ]
        front = self._finished(genome, self._own, drafts, lifted="shape") if drafts else []
        return [(self.model([each]), math.log(loss)) for each, loss in front]

    def _with_unit_constants(self, run: Any, models: Models) -> Models:
        """The models of a search for sound formulas of any unit that are much more accurate.

        They may have a factor and one more constant. More could imitate any clash of units, as
        `(a + k) * (b + k) / k` does `a + b`.
        """
        setup = run.setup.changed({"table.target_unit": None}, self.examples)
        found = setup.task.models(setup.genome, [front_of(run.stage("unit-constant", setup))])
        limit = UNIT_CONSTANT_GAIN * _best(models).error
        return [(x, misfit) for x, misfit in found if x.error < limit and _constants(x) <= 2]

    def _without_offsets(self, genome: Any, models: Models) -> Models:
        """Refits, without its offset, each model whose factor has a unit. Few laws have both."""
        seen = {original.label: Expression(name) for name, original in self._originals.items()}
        sums = [
            x.expressions[0] for x, _ in models if x.unit and x.expressions[0].head in ("+", "-")
        ]
        drafts = [renamed(x.arguments[0], seen) for x in sums if not x.arguments[1].terminals]
        front = self._finished(genome, self._own, drafts, lifted="units") if drafts else []
        found = ((self._with_its_unit(self.model([x])), math.log(loss)) for x, loss in front)
        return [(model, misfit) for model, misfit in found if model.unit]

    def _with_its_unit(self, model: Model) -> Model:
        return dataclasses.replace(model, unit=self._factor_unit(model.expressions[0]))

    def _factor_unit(self, formula: Expression) -> str:
        *own, result = self._given_units
        given = dict(zip((f"x{k}" for k in self.examples.kept), own, strict=True))
        return units.factor_unit(
            self.all_primitives, [*map(given.get, self.terminals), result], formula
        )

    def remarks(self, rules: Rules) -> list[str]:
        if not self._factor_may_have_unit:
            return []
        note = self._with_its_unit(Model(self.examples.schema, rules)).unit_note
        return [f"To give {self.target_unit}, {note}."] if note else []

    def _place(self, rules: Rules) -> float:
        return self.place_of(Model(self.examples.schema, tuple(map(self.original, rules))))

    def _finished(
        self, genome: Any, target: FormulaTarget, drafts: list[Expression], lifted: str = ""
    ) -> list[Any]:
        """Finishes drafts. `lifted` names a check that they skip; then they are also refitted."""
        checks, free = [check for name, check in self.checks.items() if name != lifted], None
        if target.verbatim:
            checks, free = [*checks, genome.space.derives], genome.space.free_nodes
        admits = functools.cache(lambda formula: all(check(formula) for check in checks))
        return target.finished(drafts, self._steps > 0, admits, free, bool(lifted))

    def error(self, rules: Rules, inputs: np.ndarray, target: Target) -> float:
        model = Model(self.examples.schema, rules, target.classes)
        return model.error_on(inputs, target.values, target.weights)


def _constants(model: Model) -> int:
    return sum(not isinstance(node.head, str) for node, _ in model.expressions[0].nodes())


def _best(models: Models) -> Model:
    return min((model for model, _ in models), key=lambda model: model.error)


def _with_orders(problem: Problem, genome: Representation) -> Problem:
    """Adds each formula's order of nonlinearity to the extras, for the front to run along."""
    orders = genome.measures()["nonlinearity"]

    def evaluate(genomes: Any, rows: Any) -> tuple[jax.Array, Any]:
        losses, extras = problem.evaluate(genomes, rows)
        return losses, (extras, orders(genomes))

    return problem._replace(evaluate=evaluate)
