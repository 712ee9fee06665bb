"""Small configs with plug-ins, for tests of the runner and of one's own pieces.

`packing` is the example of one's own task. `line` compiles in a third of its time, and serves
where neither the trees nor the task matter.
"""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import bertgp_jax
from bertgp_jax import Expression
from bertgp_jax.genomes.values import evaluator
from bertgp_jax.runs.config.loading import with_overrides

EXAMPLES = Path(__file__).parents[1] / "examples"
_RUN = {"population_size": 8, "elites": 2, "generations": 3, "instances": 2, "test_instances": 9}
SMALL = _RUN | {"packing.items": 12, "trees.max_nodes": 7, "screening.surrogate": "none"}


class Line(bertgp_jax.Simulation):
    """The rule `3 * X` has the error 0. Rules are tested in NumPy."""

    name, terminals = "line", {"X": ""}

    def sample(self, key):
        return 1.0 + jax.random.key_data(key)[0] % 4

    def cost(self, x, rule):
        return jnp.abs(rule(X=x) - 3 * x)

    def measure(self, individuals, split, count, objectives):
        x = np.arange(1.0, count + 1)
        values = evaluator(self.all_primitives, {"X": x})
        return np.array([abs(values(rule) - 3 * x) for (rule,) in individuals])[..., None]


class Slope(bertgp_jax.Representation):
    """The genome is the factor of X."""

    name = "slope"

    def sample(self, key):
        return jax.random.key_data(key)[:1] / 2.0**32

    def operators(self):
        return {
            "crossover": lambda key, first, second: (first + second) / 2,
            "mutation": lambda key, first, second: first + self.sample(key),
        }

    def execute(self, program, inputs, branchless=False):
        return program * inputs[0]

    def expressions(self, genome):
        return (Expression("*", (Expression(float(genome[0])), Expression("X"))),)

    def size(self, genomes):
        return 3 * (genomes[:, 0] >= 0)


def _with(config, plugins, overrides):
    changes = {key.replace("__", "."): value for key, value in overrides.items()}
    return with_overrides(config, {"plugins": (*config.plugins, *plugins)} | changes)


_EXAMPLE = bertgp_jax.get_config(EXAMPLES / "own_task.py", SMALL)
_LINE = bertgp_jax.get_config("gp:line", _RUN | {"plugins": (Line, Slope), "genome": "slope"})


def packing(*plugins, **overrides):
    """Write `__` for a dot."""
    return _with(_EXAMPLE, plugins, overrides)


def line(*plugins, **overrides):
    """Write `__` for a dot."""
    return _with(_LINE, plugins, overrides)
