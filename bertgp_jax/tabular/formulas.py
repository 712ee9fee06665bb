"""Evolves the front of formulas for one target: a number, or the log-odds of one class."""

import functools
from typing import NamedTuple

import numpy as np

from bertgp_jax.analysis.choice import nondominated
from bertgp_jax.backend.batching import capacity
from bertgp_jax.evolution.types import Algorithm, Population
from bertgp_jax.problems.fitting import LOGISTIC, SQUARES
from bertgp_jax.problems.formulas import BLOCK, EXACT, formulas, padded_rows
from bertgp_jax.tabular import search
from bertgp_jax.tabular.finishing import Finisher
from bertgp_jax.tabular.model import renamed, values_on
from bertgp_jax.tabular.scores import shuffled
from bertgp_jax.tabular.settings import Settings
from bertgp_jax.trees import complexity, edits, variation
from bertgp_jax.trees.expression import Expression
from bertgp_jax.trees.maths import FORMULA_FUNCTIONS
from bertgp_jax.trees.primitives import Primitives
from bertgp_jax.trees.sampling import TreeSpace
from bertgp_jax.trees.text import to_expression
from bertgp_jax.trees.tree import member

MAX_ROWS, MAX_CELLS = 2**17, 2**25
"""The search sees a random sample of a larger table."""
FINISHING_ROWS = 10_000
RATES = {"crossover": 0.3, "mutation": 0.1, "point": 0.15, "insertion": 0.15, "term": 0.15}
RATES |= {"hoist": 0.1, "nudge": 0.05}


class Formula(NamedTuple):
    expression: Expression
    loss: float  # the mean squared error, or deviance


def evolve_formulas(
    inputs: np.ndarray, target: np.ndarray, logistic: bool, settings: Settings
) -> list[Formula]:
    """The front on `[rows, inputs]`, smallest first. A logistic target is true or false."""
    width = capacity(inputs.shape[1], 16)
    order = shuffled(settings.seed, len(target), target if logistic else None)
    order = order[: min(MAX_ROWS, MAX_CELLS // width)]
    inputs, target = inputs[order], _softened(target[order]) if logistic else target[order]
    centre, spread = float(target.mean()), float(target.std()) or 1.0
    constant = Expression(float(np.log(centre / (1 - centre))) if logistic else centre)

    shift, scale = (centre, spread) if settings.linear_scaling and not logistic else (0.0, 1.0)
    terminals = {f"x{i}": _in_range(f"x{i}", column) for i, column in enumerate(inputs.T)}
    seen = np.stack([*map(values_on(inputs), terminals.values())], axis=1)
    data = padded_rows(seen, (target - shift) / scale, 1.0 if logistic else (spread / scale) ** 2)
    primitives, algorithm = _program(search.compiled_part(settings), logistic, width)
    exact = -np.inf if logistic else 10 * EXACT
    found = search.search(algorithm, data, settings, exact) if np.ptp(target) else []

    def whole(each: Population) -> Expression:
        tree = renamed(to_expression(primitives, member(each.genomes, 0)), terminals)
        middle, factor, offset = map(float, each.extras)
        line = Expression(scale * factor), Expression(scale * (offset - factor * middle) + shift)
        scaled = Expression("+", (Expression("*", (line[0], tree)), line[1]))
        return scaled if settings.linear_scaling else tree

    sample = slice(FINISHING_ROWS)
    finisher = Finisher(values_on(inputs[sample]), target[sample], logistic)
    drafts = [whole(each) for each in found]
    if len(target) > BLOCK and settings.constant_steps:
        drafts = [finisher.refitted(each) for each in drafts]
    judge = Finisher(values_on(inputs), target, logistic)
    front = [Formula(e, judge.loss(e)) for e in map(finisher.shortened, [constant, *drafts])]
    return [front[i] for i in nondominated([(each.size, loss) for each, loss in front])]


def _softened(truths: np.ndarray) -> np.ndarray:
    """Platt's targets, a little inside 0 and 1, so that separable classes get finite odds."""
    return np.where(truths, 1 - 1 / (truths.sum() + 2), 1 / ((~truths).sum() + 2))


def _in_range(name: str, column: np.ndarray) -> Expression:
    """The input as the search sees it: shifted or scaled, where float32 would lose it."""
    centre, spread, term = float(column.mean()), float(column.std()), Expression(name)
    if np.ptp(column) and abs(centre) > 1e3 * spread:
        centre = round(centre, -int(np.floor(np.log10(spread or abs(centre)))))
        term = Expression("-", (term, Expression(centre)))
    magnitude = spread if np.ptp(column) else abs(centre)
    if magnitude and not 1e-6 < magnitude < 1e6:
        term = Expression("*", (Expression(float(f"1e{-round(np.log10(magnitude))}")), term))
    return term


@functools.lru_cache(maxsize=8)
def _program(settings: Settings, logistic: bool, width: int) -> tuple[Primitives, Algorithm]:
    # With four terminals for each input or more, all inputs are drawn about equally often.
    terminals = tuple(f"x{i}" for i in range(4 * width))
    primitives = Primitives(terminals, tuple(FORMULA_FUNCTIONS[f] for f in settings.functions))
    depth = min(settings.max_nodes, 30)
    space = TreeSpace(primitives, depth, settings.max_nodes, (-2.0, 2.0), None, 0.4, 0.25)
    vary = {
        "crossover": variation.crossover(space, 0.7),
        "mutation": variation.mutation(space, search.MUTATION_DEPTH, 0.5),
        "point": edits.point_mutation(space),
        "insertion": edits.insertion(space),
        "hoist": edits.hoist(space),
        "nudge": edits.nudge(space),
    }
    if {"+", "*"} <= set(settings.functions) and settings.constant_steps:
        vary["term"] = edits.new_term(space)
    loss = LOGISTIC if logistic else SQUARES
    problem = formulas(primitives, loss, settings.linear_scaling, settings.constant_steps)
    measure = functools.partial(complexity.nodes, primitives)
    return primitives, search.build(
        settings, problem, space, search.Operators(vary, RATES), measure
    )
