"""What a formula must be over the whole range of the data: without poles, and monotonic.

Interval arithmetic proves both (Keijzer, 2003; Kronberger et al., 2022). A formula without such a
proof scores +inf, so some sound ones are lost, and no unsound one stays.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from bertgp_jax.backend.batching import batched
from bertgp_jax.domains.tables.formulas.problem import Rows, line_of, ranges_of, tree_of
from bertgp_jax.domains.tables.formulas.task import Formulas
from bertgp_jax.errors import InputError
from bertgp_jax.evolution.types import Problem
from bertgp_jax.genomes.tree import intervals
from bertgp_jax.methods.order import Order
from bertgp_jax.runs.config.recipe import Recipe, SearchMethod
from bertgp_jax.settings import Texts, setting

_SIGNS = {"1": 1, "+1": 1, "+": 1, "increasing": 1, "-1": -1, "-": -1, "decreasing": -1, "0": 0}


class Shape(SearchMethod):
    """Refuses formulas that may have a pole, or that may break a monotonic constraint."""

    name, order, needs = "shape", Order.SIZE_CONTROL, ("formulas",)
    pole_check: bool = setting(True, "whether formulas with a pole in the data's range are refused")
    pole_trial: bool = setting(True, "whether to allow a pole where the rows prove one")
    monotonic: Texts = setting((), "each input's required direction, such as price=-1,size=1")

    def is_on(self, recipe: Recipe) -> bool:
        """Whether there is a monotonic constraint, or a pole check on formulas."""
        return bool(self.monotonic) or (self.pole_check and isinstance(recipe.task, Formulas))

    def apply(self, recipe: Recipe) -> Recipe:
        """Adds the check to the problem's evaluation, and to the finishing of formulas."""
        task, genome = recipe.task, recipe.genome
        signs = np.array([*map(_sign, task.by_column("monotonic", self.monotonic))])
        if signs.any() and len(task.examples.target.classes) > 2:
            raise InputError("monotonic constraints need a number or two classes to predict")
        # Each column is the direction of one constraint, so every slope must be 0 or more.
        along = np.zeros((len(signs), np.count_nonzero(signs)))
        along[signs != 0] = np.diag(signs[signs != 0])
        slopes, step = np.tile(along, 2), intervals.slopes if signs.any() else None
        own = intervals.terminal_states(ranges_of(task.seen), slopes)
        states = {f"x{i}": state for i, state in enumerate(own)}
        task.checks["shape"] = lambda x: bool(
            _holds(intervals.of_expression(x, states, step), 1, np)
        )
        if step:
            task.compiled_in += (signs.tolist(),)

        def constrained(problem: Problem) -> Problem:
            def evaluate(genomes: Any, rows: Rows) -> tuple[Array, Any]:
                losses, extras = problem.evaluate(genomes, rows)
                carried = np.resize(slopes, (len(rows.ranges), slopes.shape[1]))
                states = intervals.terminal_states(rows.ranges, carried, jnp)

                def holds(entry: tuple[Any, Array]) -> Array:
                    tree = tree_of(genome, entry[0])
                    state = intervals.of_tree(genome.primitives, tree, states, step)
                    return _holds(state, entry[1], jnp)

                kept = batched(holds)((genomes, line_of(extras).factor))
                return jnp.where(kept[:, None], losses, jnp.inf), extras

            return problem._replace(evaluate=evaluate)

        return recipe.add(around_problem=constrained)


def _holds(state: Any, factor: Any, xp: Any) -> Any:
    return xp.isfinite(state[0]) & (xp.sign(factor) * state[3:] >= 0).all()


def _sign(text: str | None) -> int:
    word = (text or "0").strip().lower().removesuffix(".0")
    if word not in _SIGNS:
        raise InputError(f"a monotonic constraint is -1, 0 or 1, not {text!r:.40}")
    return _SIGNS[word]
