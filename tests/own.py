"""The example of one's own task, made small, for tests of one's own pieces."""

from pathlib import Path

import bertgp_jax
from bertgp_jax.runs.config.loading import with_overrides

EXAMPLES = Path(__file__).parents[1] / "examples"
SMALL = {"population_size": 8, "elites": 2, "generations": 3, "instances": 2, "test_instances": 9}
SMALL |= {"packing.items": 12, "trees.max_nodes": 7, "screening.surrogate": "none"}
_EXAMPLE = bertgp_jax.get_config(EXAMPLES / "own_task.py", SMALL)


def packing(*plugins, **overrides):
    """Write `__` for a dot."""
    changes = {key.replace("__", "."): value for key, value in overrides.items()}
    return with_overrides(_EXAMPLE, {"plugins": (*_EXAMPLE.plugins, *plugins)} | changes)
