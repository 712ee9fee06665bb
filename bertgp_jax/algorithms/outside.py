"""For a simulator of your own, which `ask` and `tell` serve, and which need not be in JAX."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax import Array

from bertgp_jax.genomes.expression import Expression
from bertgp_jax.genomes.primitives import ARITHMETIC, Function, Primitives
from bertgp_jax.genomes.representation import Vocabulary
from bertgp_jax.genomes.values import evaluator
from bertgp_jax.surrogates.phenotypes import Situations
from bertgp_jax.tasks.rule_problem import RuleProblem


def outside_problem(
    terminals: Sequence[str],
    roles: int = 1,
    functions: Sequence[Function] = ARITHMETIC,
    situations: Callable[[Array], list[Situations]] | None = None,
) -> RuleProblem:
    """A problem whose rules you score yourself, between a search's `ask` and `tell`.

    Args:
        terminals: The names of the rules' inputs.
        roles: How many rules an individual has.
        functions: Those that rules are made of; by default + - * / max min.
        situations: `situations(key)` gives typical decisions of each role. KNN-GP and BERT-SSGP
            need them for their phenotypes.

    >>> outside_problem(["time", "due"]).vocabulary.primitives.terminals
    ('time', 'due')
    """
    primitives = Primitives(tuple(terminals), tuple(functions))
    return RuleProblem(Vocabulary(primitives, roles), None, situations)


def as_function(rule: Expression, problem: RuleProblem) -> Callable[..., np.ndarray]:
    """Makes a rule a Python function, which takes each terminal by keyword and computes in NumPy.

    Args:
        rule: One of those that a search's `expressions` gives.
        problem: The search's problem, whose functions the rule may call.

    >>> difference = Expression("-", (Expression("due"), Expression("time")))
    >>> slack = as_function(difference, outside_problem(["time", "due"]))
    >>> slack(time=[1, 2], due=10).tolist()
    [9.0, 8.0]
    """

    def values(**terminals: Any) -> np.ndarray:
        arrays = np.broadcast_arrays(*(np.asarray(each, float) for each in terminals.values()))
        inputs = dict(zip(terminals, arrays, strict=True))
        return evaluator(problem.vocabulary.primitives, inputs)(rule)

    return values
