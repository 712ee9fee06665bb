"""Symbolic regression beside gplearn and Operon: the error at equal time, and the raw speed."""

import functools
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import gplearn.genetic
import jax
import numpy as np
from gplearn.functions import make_function

from bertgp_jax import Expression
from bertgp_jax.domains.tables.formulas.fitting import SQUARES
from bertgp_jax.domains.tables.formulas.problem import formulas, padded_rows
from bertgp_jax.domains.tables.models.scores import r_squared
from bertgp_jax.estimators import SymbolicRegressor
from bertgp_jax.genomes.maths import FORMULA_FUNCTIONS
from bertgp_jax.genomes.parsing import FUNCTION_ALIASES
from bertgp_jax.genomes.primitives import Primitives
from bertgp_jax.genomes.tree import Trees
from bertgp_jax.genomes.tree.text import to_trees
from experiments.benchmarks.timing import fastest
from experiments.studies.tables.problems import PROBLEMS

SECONDS = 3
ARITHMETIC = ("add", "sub", "mul", "div")
FUNCTIONS = (*ARITHMETIC, "sqrt", "log", "exp", "sin", "cos")
_EXP = make_function(function=lambda x: np.exp(np.minimum(x, 50)), name="exp", arity=1, wrap=False)


def _ours(X: np.ndarray, y: np.ndarray, seed: int, **own: Any) -> tuple[Any, int]:
    """Fits our regressor, and leaves it a tenth of the time for simplifying."""
    model = SymbolicRegressor(generations=10**6, time_limit=0.9 * SECONDS, random_state=seed, **own)
    return model.fit(X, y), model.model_.size


def _gplearn_with(functions: tuple[str, ...], **settings: Any) -> Any:
    own = [_EXP if name == "exp" else name for name in functions]
    return gplearn.genetic.SymbolicRegressor(function_set=own, metric="mse", **settings)


def _gplearn(X: np.ndarray, y: np.ndarray, seed: int, population: int) -> tuple[Any, int]:
    """Fits gplearn, which has no time limit, a generation at a time until the time is up."""
    model = _gplearn_with(FUNCTIONS, population_size=population, generations=0, warm_start=True)
    model.set_params(random_state=seed)
    began = time.perf_counter()
    while time.perf_counter() - began < SECONDS:
        model.set_params(generations=model.generations + 1).fit(X, y)
    return model, model._program.length_


def _operon(X: np.ndarray, y: np.ndarray, seed: int, population: int) -> tuple[Any, int]:
    """Fits Operon with its constants, and applies our choice to its front of error and length.

    Its own choice assumes noise of variance 1, and takes far too small a model of an exact law.
    """
    from pyoperon.sklearn import SymbolicRegressor as Operon

    model = Operon(
        allowed_symbols=",".join([*FUNCTIONS, "constant", "variable"]),
        objectives=["r2", "length"],
        population_size=population,
        optimizer_iterations=3,
        generations=10**6,
        max_evaluations=10**12,
        max_time=SECONDS,
        random_state=seed,
    ).fit(np.asfortranarray(X), y)
    price = 0.5 * np.log(len(y)) / len(y)
    chosen = min(
        model.pareto_front_,
        key=lambda each: (
            np.log(each["mean_squared_error"] + 1e-11 * y.var()) + price * each["complexity"]
        ),
    )
    model.model_ = chosen["tree"]
    return model, chosen["complexity"]


TOOLS: dict[str, Callable[[np.ndarray, np.ndarray, int], tuple[Any, int]]] = {
    "bertgp_jax": functools.partial(_ours, pole_trial=False),  # it would be a second search
    "poles allowed": functools.partial(_ours, pole_check=False),
    "gplearn": functools.partial(_gplearn, population=1000),
    "Operon": functools.partial(_operon, population=200),
}


def regression(problem: str, method: str, seed: int) -> list[dict[str, Any]]:
    """Measures one tool's 1 - R² on held-out rows. Our programs are compiled before the timing."""
    X, y, X_test, y_test = PROBLEMS[problem](seed)
    if method in ("bertgp_jax", "poles allowed"):
        SymbolicRegressor(generations=1, pole_check=method == "bertgp_jax").fit(X, y)
    with warnings.catch_warnings(action="ignore"):
        began = time.perf_counter()
        model, size = TOOLS[method](X, y, seed)
        seconds, error = time.perf_counter() - began, 1 - r_squared(y_test, model.predict(X_test))
    return [{"method": method, "size": size, "score": error, "seconds": seconds}]


def _node_for_node(nodes: Iterator[Any]) -> Expression:
    """Copies a gplearn program from its prefix order. Parsing its text would add guard nodes."""
    node = next(nodes)
    if isinstance(node, int):
        return Expression(f"X{node}")
    if isinstance(node, float):
        return Expression(node)
    arguments = tuple(_node_for_node(nodes) for _ in range(node.arity))
    return Expression(FUNCTION_ALIASES.get(node.name, node.name), arguments)


def speed(problem: str, method: str, seed: int) -> list[dict[str, Any]]:
    """Measures both tools' node evaluations a second, for gplearn's trees on 10,000 rows."""
    names, rng = ARITHMETIC if problem == "arithmetic" else FUNCTIONS, np.random.default_rng(seed)
    X, weights = rng.uniform(1, 5, (10_000, 5)), np.ones(10_000)
    y = X[:, 0] * X[:, 1] / X[:, 2]
    functions = tuple(FORMULA_FUNCTIONS[FUNCTION_ALIASES.get(name, name)] for name in names)
    primitives = Primitives(tuple(f"X{i}" for i in range(5)), functions)
    with warnings.catch_warnings(action="ignore"):
        model = _gplearn_with(names, generations=1, random_state=seed).fit(X[:50], y[:50])
        programs, rows = model._programs[0], padded_rows(X, y)
        trees = to_trees(primitives, [_node_for_node(iter(each.program)) for each in programs])
        genomes = jax.tree.map(lambda field: field[:, None], trees)
        evaluate = jax.jit(formulas(Trees.with_room(primitives, 1, 8), SQUARES, True, 0).evaluate)
        seconds = fastest(
            3,
            bertgp_jax=lambda: evaluate(genomes, rows),
            gplearn=lambda: [each.raw_fitness(X, y, weights) for each in programs],
        )
    work = len(y) * sum(each.length_ for each in programs)
    return [{"method": name, "score": work / x, "seconds": x} for name, x in seconds.items()]
